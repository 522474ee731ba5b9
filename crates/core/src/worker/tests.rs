//! Checks the runs that a worker makes by itself, on a model whose times are scripted.

use std::time::Duration;

use anyhow::{Result, bail};

use super::LoadedModel;
use crate::backend::{Activity, Caller, Instrumentation, Model, Segment};
use crate::model::{Arguments, Evaluation, Inspection, LayerTree, Operator, Structure};
use crate::profile::Settings;
use crate::quantity::Nanos;
use crate::samples::OperatorTimes;

const OPERATOR_TIME: Nanos = Nanos::micros(900.0);
const OTHER_TIME: Nanos = Nanos::micros(100.0);
const STALL: Duration = Duration::from_millis(100);

/// A model with one operator. Its first run stalls outside that operator, as any run can on a busy machine.
#[derive(Default)]
struct StallsOnce {
    structure: Structure,
    layers: LayerTree,
    operators: [Operator; 1],
    runs: usize,
}

impl StallsOnce {
    fn stall(&self) -> Duration {
        if self.runs == 0 { STALL } else { Duration::ZERO }
    }
}

impl Model for StallsOnce {
    fn launch(&mut self) -> Result<()> {
        std::thread::sleep(self.stall());
        Ok(())
    }

    fn finish(&mut self) -> Result<Vec<Segment>> {
        let times = [(Activity::Operator(0), OPERATOR_TIME), (Activity::Other, OTHER_TIME + self.stall().into())];
        self.runs += 1;
        Ok(times.map(|(activity, time)| Segment { layer: 0, activity, time, off_cpu: Nanos::ZERO }).into())
    }

    fn structure(&self) -> &Structure {
        &self.structure
    }

    fn layers(&self) -> &LayerTree {
        &self.layers
    }

    fn operators(&self) -> &[Operator] {
        &self.operators
    }

    fn variant_shapes(&self) -> Vec<String> {
        vec![String::new()]
    }

    fn choose_variant(&mut self, _: usize) -> Result<()> {
        Ok(())
    }

    fn prepare(&mut self, _: Instrumentation) -> Result<()> {
        Ok(())
    }

    fn inspect(&mut self) -> Result<Inspection> {
        bail!("it is only timed")
    }

    fn evaluate(&mut self, _: Option<Arguments>) -> Result<Evaluation> {
        bail!("it is only timed")
    }

    fn callers(&mut self, _: usize) -> Result<Vec<Box<dyn Caller + Send>>> {
        bail!("it is only timed")
    }
}

/// Loads the model as if its warm-up had found that a run takes `typical`.
fn loaded(typical: Nanos) -> LoadedModel {
    let model = Box::new(StallsOnce::default());
    let nothing = || Box::new(|| Ok(()));
    let mut loaded = LoadedModel::new(model, &Settings::default().setup, (nothing(), 1), nothing()).unwrap();
    loaded.typical = Some(typical);
    loaded
}

#[test]
fn one_stall_does_not_take_an_operators_time_away() {
    let typical = OPERATOR_TIME + OTHER_TIME;
    let details = loaded(typical).details().unwrap();
    let times: Vec<Nanos> = OperatorTimes::new(&details, |_| typical).uses().map(|(.., time)| time).collect();
    assert_eq!(times, [OPERATOR_TIME, OTHER_TIME]);
}

#[test]
fn a_slow_model_has_its_operators_timed_only_once() {
    assert_eq!(loaded(STALL.into()).details().unwrap().use_times.len(), 1);
}
