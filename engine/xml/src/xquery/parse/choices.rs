//! Parses `typeswitch`, `switch` and `try`.

use crate::xpath::ERRORS_NAMESPACE;
use crate::xpath::ast::Expr;
use crate::xpath::parse::Parser;
use crate::xpath::scan::Parsed;
use crate::xquery::ast::{Branches, Choice, ERROR_VARIABLES, Try};
use crate::{NodeKind, QName};

impl Parser<'_> {
    /// One or more, each after the word.
    fn each_after<T>(&mut self, word: &str, mut parse: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.at.expect(word)?;
        let mut all = vec![parse(self)?];
        while self.at.eat(word) {
            all.push(parse(self)?);
        }
        Ok(all)
    }

    /// One or more, with `|` between them.
    fn alternatives<T>(&mut self, mut parse: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let first = parse(self)?;
        let others = if self.at.sees(&["|"]) { self.each_after("|", parse)? } else { Vec::new() };
        Ok([first].into_iter().chain(others).collect())
    }

    /// `return` and its expression, in which the variable has the slot.
    fn branch(&mut self, variable: Option<(QName, usize)>) -> Parsed<Expr> {
        self.at.expect("return")?;
        let scope = self.locals.len();
        self.locals.extend(variable);
        let result = self.located(Self::single);
        self.locals.truncate(scope);
        result
    }

    pub(crate) fn typeswitch(&mut self) -> Parsed<Expr> {
        self.at.expect("typeswitch")?;
        let operand = self.parenthesized()?;
        let slot = if let Expr::Local(slot) = operand { slot } else { self.declare_local(QName::default()) };
        let variable =
            |parser: &mut Self| parser.at.sees(&["$"]).then(|| Ok((parser.variable_name()?, slot))).transpose();
        let cases = self.each_after("case", |parser| {
            let variable = variable(parser)?;
            variable.is_some().then(|| parser.at.expect("as")).transpose()?;
            Ok((parser.alternatives(Self::sequence_type)?, parser.branch(variable)?))
        })?;
        self.at.expect("default")?;
        let variable = variable(self)?;
        let otherwise = self.branch(variable)?;
        Ok(Expr::Choice(Box::new(Choice { operand, branches: Branches::Types(slot, cases), otherwise })))
    }

    pub(crate) fn switch(&mut self) -> Parsed<Expr> {
        self.at.expect("switch")?;
        let (operand, mut cases) = (self.parenthesized()?, Vec::new());
        while cases.is_empty() || self.at.sees(&["case"]) {
            cases.push((self.each_after("case", Self::single)?, self.branch(None)?));
        }
        self.at.expect("default")?;
        let otherwise = self.branch(None)?;
        Ok(Expr::Choice(Box::new(Choice { operand, branches: Branches::Values(cases), otherwise })))
    }

    pub(crate) fn attempt(&mut self) -> Parsed<Expr> {
        self.at.expect("try")?;
        let was_in_try = std::mem::replace(&mut self.module().is_in_try, true);
        let body = self.enclosed(true)?;
        self.module().is_in_try = was_in_try;
        let first_slot = self.slots;
        ERROR_VARIABLES.into_iter().for_each(|local| _ = self.declare_local(QName::new(ERRORS_NAMESPACE, local)));
        // As with attributes, a name without a prefix is in no namespace.
        let codes = |parser: &mut Self| parser.alternatives(|parser| parser.name_test(NodeKind::Attribute));
        let catches = self.each_after("catch", |parser| Ok((codes(parser)?, parser.enclosed(true)?)))?;
        Ok(Expr::Try(Box::new(Try { body, first_slot, catches })))
    }
}
