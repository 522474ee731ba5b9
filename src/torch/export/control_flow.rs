//! Compiles the branches and loops of an exported graph: `torch.cond`, `while_loop`, `scan` and `map`. The graph has
//! each of them as a *higher-order operator*, which is a node with subgraphs among its arguments. The subgraphs are
//! compiled in place, between steps that branch or loop. wrappers.rs compiles the higher-order operators that run their
//! body once.

use anyhow::{Context, Result, bail, ensure};
use latency_budget_core::formats::pytorch::export::schema::{Argument, Graph};

use super::compiler::{Compiler, Scope};
use super::steps::{Register, Step};
use crate::torch::value::Value;

impl Compiler {
    /// Compiles a branch or a loop, and returns the registers of its results.
    pub fn control_flow(&mut self, operator: &str, arguments: &[&Argument], scope: &Scope) -> Result<Vec<Register>> {
        use Argument::Graph;
        let mut registers_of = |argument: &Argument| self.subgraph_operands(&[argument], scope);
        match (operator, arguments) {
            ("cond", [condition, Graph(if_true), Graph(if_false), operands @ ..]) => {
                let [condition] = registers_of(condition)?[..] else { bail!("its condition is a list") };
                let operands = self.subgraph_operands(operands, scope)?;
                self.cond(condition, &if_true.graph, &if_false.graph, &operands)
            }
            ("while_loop", [Graph(test), Graph(body), carried, unchanging, ..]) => {
                let carried = registers_of(carried)?;
                let unchanging = registers_of(unchanging)?;
                self.while_loop(&test.graph, &body.graph, &carried, &unchanging)
            }
            ("scan", [Graph(body), carried, sequences, unchanging, ..]) => {
                let carried = registers_of(carried)?;
                let sequences = registers_of(sequences)?;
                let unchanging = registers_of(unchanging)?;
                self.scan(&body.graph, &carried, &sequences, &unchanging)
            }
            ("map_impl", [Graph(body), sequences, unchanging, ..]) => {
                let sequences = registers_of(sequences)?;
                let unchanging = registers_of(unchanging)?;
                self.scan(&body.graph, &[], &sequences, &unchanging)
            }
            ("associative_scan", _) => bail!(
                "only a compiler can run it; pass combine_mode=\"generic\", and before saving, call \
                 program = program.run_decompositions({{}})"
            ),
            _ => bail!("this higher-order operator is not supported"),
        }
    }

    /// Compiles the subgraph of a branch or a loop. It ends with a mark that gives the time back to the enclosing
    /// layer, so that the layer is the same afterwards however often the subgraph ran.
    fn block(&mut self, graph: &Graph, operands: &[Register]) -> Result<Vec<Register>> {
        let owner = self.ownership.owner.clone();
        let results = self.inline_subgraph(graph, operands)?;
        self.steps.push(Step::Mark(self.ownership.new_mark(owner, Vec::new())));
        Ok(results)
    }

    fn variables(&mut self, count: usize) -> Result<Vec<Register>> {
        (0..count).map(|_| self.interpreter.new_variable()).collect()
    }

    /// Copies the `originals` to new registers, and returns those.
    fn copies(&mut self, originals: &[Register]) -> Result<Vec<Register>> {
        let copies = self.variables(originals.len())?;
        self.copy_all(originals, &copies).map(|()| copies)
    }

    /// Makes the `results` of one iteration the `carried` values of the next. They go by way of new registers, since a
    /// body may return its inputs in another order.
    fn carry(&mut self, results: &[Register], carried: &[Register]) -> Result<()> {
        let copies = self.copies(results)?;
        self.copy_all(&copies, carried)
    }

    /// Compiles `torch.cond`. Both branches leave their results in the same registers.
    fn cond(
        &mut self,
        condition: Register,
        if_true: &Graph,
        if_false: &Graph,
        operands: &[Register],
    ) -> Result<Vec<Register>> {
        self.steps.push(Step::If(condition));
        let results = self.block(if_true, operands)?;
        let outputs = self.copies(&results)?;
        self.steps.push(Step::Else);
        let results = self.block(if_false, operands)?;
        self.copy_all(&results, &outputs)?;
        self.steps.push(Step::EndIf);
        Ok(outputs)
    }

    /// Compiles `while_loop`. Both subgraphs take the carried values, which begin as `initial`, and then the
    /// `unchanging` operands.
    fn while_loop(
        &mut self,
        test: &Graph,
        body: &Graph,
        initial: &[Register],
        unchanging: &[Register],
    ) -> Result<Vec<Register>> {
        let carried = self.copies(initial)?;
        let operands = [&carried, unchanging].concat();
        self.steps.push(Step::Loop);
        let [should_continue] = self.block(test, &operands)?[..] else { bail!("its condition is a list") };
        self.steps.push(Step::While(should_continue));
        let results = self.block(body, &operands)?;
        ensure!(results.len() == carried.len(), "its body gives another number of outputs");
        self.carry(&results, &carried)?;
        self.steps.push(Step::EndLoop);
        Ok(carried)
    }

    /// Compiles `scan`, and `map` as a scan that carries nothing. Each iteration takes the carried values, one row of
    /// each of the `sequences`, and the `unchanging` operands. What it returns after the carried values is stacked.
    fn scan(
        &mut self,
        body: &Graph,
        initial: &[Register],
        sequences: &[Register],
        unchanging: &[Register],
    ) -> Result<Vec<Register>> {
        let zero = self.interpreter.new_constant(&Value::int(0)?)?;
        let one = self.interpreter.new_constant(&Value::int(1)?)?;
        let length =
            self.call_aten("sym_size.int", &[*sequences.first().context("it has nothing to go through")?, zero])?;
        let carried = self.copies(initial)?;
        let index = self.copies(&[zero])?[0];
        let stacked = body.outputs.len().checked_sub(carried.len()).context("its body gives too few outputs")?;
        let lists = (0..stacked).map(|_| self.calculate("new list", &[])).collect::<Result<Vec<_>>>()?;

        self.steps.push(Step::Loop);
        let should_continue = self.calculate("_operator.lt", &[index, length])?;
        self.steps.push(Step::While(should_continue));
        let rows = sequences.iter().map(|sequence| self.call_aten("select.int", &[*sequence, zero, index]));
        let operands = [&carried, &rows.collect::<Result<Vec<_>>>()?, unchanging].concat();
        let results = self.block(body, &operands)?;
        ensure!(results.len() == body.outputs.len(), "its body returns a list");
        for (list, result) in lists.iter().zip(&results[carried.len()..]) {
            self.calculate("append", &[*list, *result])?;
        }
        self.carry(&results[..carried.len()], &carried)?;
        let next = self.calculate("_operator.add", &[index, one])?;
        self.copy_all(&[next], &[index])?;
        self.steps.push(Step::EndLoop);

        let stacks = lists.iter().map(|list| self.call_aten("stack.default", &[*list]));
        Ok([carried, stacks.collect::<Result<_>>()?].concat())
    }
}
