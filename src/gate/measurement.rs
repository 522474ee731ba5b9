//! One profile's workers, and all that they have found.

use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::calibration;
use crate::count::Counts;
use crate::measure::{Details, Inspections, Job, Lanes, Launcher, Loaded, Process, Samples, Session};
use crate::model::Inspection;
use crate::profile::{ModelSource, Profile};
use crate::runtime::torch_version;
use crate::stats::{Costs, Progress, Round};

/// What one process's samples may take in the harness.
const BYTES_FOR_A_PROCESS: usize = 3 << 20;
const BYTES_FOR_A_RUN: usize = 300;

/// What is known of a profile. It is timed only if `samples` has a process.
pub struct Findings {
    pub loaded: Loaded,
    pub inspection: Inspection,
    pub baseline: Option<Inspection>,
    pub counts: Counts,
    pub samples: Samples,
    pub details: Details,
    pub printed: String,
}

pub struct Measurement<'a> {
    launcher: &'a dyn Launcher,
    profile: &'a Profile,
    job: Job,
    session: Option<Box<dyn Session + 'a>>,
    lanes: Lanes,
    /// How long the first worker took to load.
    launch: Duration,
    sampling_began: Duration,
    pub findings: Findings,
}

impl<'a> Measurement<'a> {
    /// Loads and inspects the model.
    pub fn open(
        launcher: &'a dyn Launcher,
        profile: &'a Profile,
        baseline: Option<ModelSource>,
        timed: bool,
    ) -> Result<Self> {
        let settings = &profile.settings;
        let mut job =
            Job { model: profile.model().clone(), baseline, setup: settings.setup.clone(), ordinal: 0, timed };
        let start = launcher.now();
        let (mut session, loaded) = launcher.launch(job.clone(), settings.timeout)?;
        let launch = launcher.now() - start;
        let Inspections { model: inspection, baseline } = session.inspect()?;
        job.baseline.take_if(|_| baseline.is_none());
        let counts = Counts::new(&inspection, &settings.ignore_ops);
        let printed = session.printed();
        let findings = Findings {
            loaded,
            inspection,
            baseline,
            counts,
            samples: Samples::default(),
            details: Details::default(),
            printed,
        };
        Ok(Self {
            launcher,
            profile,
            job,
            session: Some(session),
            lanes: Lanes::default(),
            launch,
            sampling_began: start,
            findings,
        })
    }

    fn session(&mut self) -> Result<&mut Box<dyn Session + 'a>> {
        self.session.as_mut().context("the worker has ended")
    }

    /// Readies the first worker for sampling, and says what sampling will cost.
    pub fn begin(&mut self, lanes: Lanes) -> Result<Costs> {
        self.lanes = lanes;
        self.warm_up(self.findings.loaded.clone())?;
        self.findings.details = self.session()?.details()?;
        self.findings.printed = self.session()?.printed();
        self.sampling_began = self.launcher.now();
        let warmed_up = &self.findings.samples.processes[0].warmed_up;
        let models = 1 + usize::from(self.job.baseline.is_some());
        let bytes = models * (BYTES_FOR_A_RUN + size_of::<f32>() * self.findings.inspection.layers.len());
        Ok(Costs {
            process: self.launch + warmed_up.took,
            run: warmed_up.iteration,
            room: (BYTES_FOR_A_PROCESS / bytes).max(1),
        })
    }

    fn warm_up(&mut self, loaded: Loaded) -> Result<()> {
        let (lanes, runs) = (self.lanes, self.profile.settings.warmup);
        let warmed_up = self.session()?.warm_up(lanes, runs)?;
        self.findings.samples.processes.push(Process { loaded, warmed_up, ..Process::default() });
        Ok(())
    }

    pub fn sample(&mut self, round: Round) -> Result<()> {
        if round.fresh_process {
            // The last worker goes first, so that two never hold the model's memory at once.
            self.session = None;
            self.job.ordinal += 1;
            let (session, loaded) = self.launcher.launch(self.job.clone(), self.profile.settings.timeout)?;
            if let Some(error) = &loaded.baseline_error {
                bail!("the baseline loaded once but not again: {error}");
            }
            self.session = Some(session);
            self.warm_up(loaded)?;
        }
        let batch = self.session()?.sample(round)?;
        self.findings.samples.processes.last_mut().context("sampling has not begun")?.add(batch);
        Ok(())
    }

    /// The summed time of `subject` over `runs` more runs, which are not kept.
    #[cfg(feature = "criterion")]
    pub fn time(&mut self, subject: &crate::profile::Subject, runs: usize) -> Result<f64> {
        use crate::measure::{Side, View};
        let mut process = Process::default();
        process.add(self.session()?.sample(Round::of(runs, false, Duration::MAX))?);
        Ok(Samples { processes: vec![process] }.times(Side::Model, subject, View::AtMost, false).concat().iter().sum())
    }

    pub fn progress(&self) -> Progress {
        let samples = &self.findings.samples;
        let runs = samples.plain_runs().filter(|run| !run.disturbed).count();
        Progress { elapsed: self.launcher.now() - self.sampling_began, runs, processes: samples.processes.len() }
    }
}

impl Findings {
    /// Whether the calibration workload is worth running.
    pub fn can_calibrate(&self, profile: &Profile) -> bool {
        profile
            .settings
            .calibration
            .as_ref()
            .is_some_and(|it| calibration::obstacle(it, &self.loaded.device, &torch_version()).is_none())
    }

    /// The scale for time limits, or why they apply unscaled. `None` without a calibration.
    pub fn scale(&self, profile: &Profile) -> Option<Result<f64, String>> {
        let recorded = profile.settings.calibration.as_ref().filter(|_| !self.samples.processes.is_empty())?;
        match calibration::obstacle(recorded, &self.loaded.device, &torch_version()) {
            Some(obstacle) => Some(Err(obstacle)),
            None => Some(calibration::scale(recorded, self.samples.reference()?)),
        }
    }
}
