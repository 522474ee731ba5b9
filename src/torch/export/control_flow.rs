//! The higher-order operators that choose between subgraphs, or repeat one.

use anyhow::{Context, Result, bail, ensure};

use super::compiler::{Compiler, Scope};
use super::schema::{Argument, Graph};
use super::steps::{Register, Step};
use crate::torch::value::Value;

impl Compiler {
    /// Returns the registers of the operator's results.
    pub fn control_flow(&mut self, operator: &str, arguments: &[&Argument], scope: &Scope) -> Result<Vec<Register>> {
        use Argument::Graph;
        let mut items = |argument: &Argument| self.items(&[argument], scope);
        match (operator, arguments) {
            ("cond", [condition, Graph(yes), Graph(no), operands @ ..]) => {
                let [condition] = items(condition)?[..] else { bail!("its condition is a list") };
                let operands = self.items(operands, scope)?;
                self.cond(condition, [&yes.graph, &no.graph], &operands)
            }
            ("while_loop", [Graph(test), Graph(body), carried, others, ..]) => {
                let (carried, others) = (items(carried)?, items(others)?);
                self.while_loop(&test.graph, &body.graph, &carried, &others)
            }
            ("scan", [Graph(body), carried, sequences, others, ..]) => {
                let (carried, sequences, others) = (items(carried)?, items(sequences)?, items(others)?);
                self.scan(&body.graph, &carried, &sequences, &others)
            }
            ("map_impl", [Graph(body), sequences, others, ..]) => {
                let (sequences, others) = (items(sequences)?, items(others)?);
                self.scan(&body.graph, &[], &sequences, &others)
            }
            ("associative_scan", _) => bail!(
                "only a compiler can run it; pass combine_mode=\"generic\", and before saving, call \
                 program = program.run_decompositions({{}})"
            ),
            _ => bail!("this higher-order operator is not supported"),
        }
    }

    /// A subgraph that may not run, or may run again, gives the time back to the layer that it is in.
    fn region(&mut self, graph: &Graph, operands: &[Register]) -> Result<Vec<Register>> {
        let owner = self.ownership.owner.clone();
        let results = self.inline(graph, operands)?;
        self.steps.push(Step::Mark(self.ownership.mark(owner, Vec::new())));
        Ok(results)
    }

    fn variables(&mut self, count: usize) -> Result<Vec<Register>> {
        (0..count).map(|_| self.machine.variable()).collect()
    }

    fn copies(&mut self, originals: &[Register]) -> Result<Vec<Register>> {
        let copies = self.variables(originals.len())?;
        self.copy_all(originals, &copies).map(|()| copies)
    }

    /// By way of copies, since a body may return its inputs in another order.
    fn carry(&mut self, results: &[Register], carried: &[Register]) -> Result<()> {
        let copies = self.copies(results)?;
        self.copy_all(&copies, carried)
    }

    fn cond(&mut self, condition: Register, [yes, no]: [&Graph; 2], operands: &[Register]) -> Result<Vec<Register>> {
        self.steps.push(Step::If(condition));
        let results = self.region(yes, operands)?;
        let outputs = self.copies(&results)?;
        self.steps.push(Step::Else);
        let results = self.region(no, operands)?;
        self.copy_all(&results, &outputs)?;
        self.steps.push(Step::EndIf);
        Ok(outputs)
    }

    fn while_loop(
        &mut self,
        test: &Graph,
        body: &Graph,
        first: &[Register],
        others: &[Register],
    ) -> Result<Vec<Register>> {
        let carried = self.copies(first)?;
        let operands = [&carried, others].concat();
        self.steps.push(Step::Loop);
        let [goes_on] = self.region(test, &operands)?[..] else { bail!("its condition is a list") };
        self.steps.push(Step::While(goes_on));
        let results = self.region(body, &operands)?;
        ensure!(results.len() == carried.len(), "its body gives another number of outputs");
        self.carry(&results, &carried)?;
        self.steps.push(Step::EndLoop);
        Ok(carried)
    }

    /// The body takes one row of each of the `sequences`. What it returns after the carried values is stacked.
    fn scan(
        &mut self,
        body: &Graph,
        first: &[Register],
        sequences: &[Register],
        others: &[Register],
    ) -> Result<Vec<Register>> {
        let (zero, one) = (self.machine.constant(&Value::int(0)?)?, self.machine.constant(&Value::int(1)?)?);
        let length = self.aten("sym_size.int", &[*sequences.first().context("it has nothing to go through")?, zero])?;
        let (carried, index) = (self.copies(first)?, self.copies(&[zero])?[0]);
        let stacked = body.outputs.len().checked_sub(carried.len()).context("its body gives too few outputs")?;
        let lists = (0..stacked).map(|_| self.calculate("new list", &[])).collect::<Result<Vec<_>>>()?;

        self.steps.push(Step::Loop);
        let goes_on = self.calculate("_operator.lt", &[index, length])?;
        self.steps.push(Step::While(goes_on));
        let rows = sequences.iter().map(|sequence| self.aten("select.int", &[*sequence, zero, index]));
        let operands = [&carried, &rows.collect::<Result<Vec<_>>>()?, others].concat();
        let results = self.region(body, &operands)?;
        ensure!(results.len() == body.outputs.len(), "its body returns a list");
        for (list, result) in lists.iter().zip(&results[carried.len()..]) {
            self.calculate("append", &[*list, *result])?;
        }
        self.carry(&results[..carried.len()], &carried)?;
        let next = self.calculate("_operator.add", &[index, one])?;
        self.copy_all(&[next], &[index])?;
        self.steps.push(Step::EndLoop);

        let stacks = lists.iter().map(|list| self.aten("stack.default", &[*list]));
        Ok([carried, stacks.collect::<Result<_>>()?].concat())
    }
}
