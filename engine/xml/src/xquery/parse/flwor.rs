//! Parses FLWOR expressions, of which XPath has `for` and `return`, and `some` and `every`.

use crate::xpath::ast::{Expr, TypeOperator};
use crate::xpath::functions;
use crate::xpath::keys::Direction;
use crate::xpath::parse::Parser;
use crate::xpath::scan::Parsed;
use crate::xpath::types::SequenceType;
use crate::xquery::ast::{Clause, Flwor, For, Quantified};
use crate::xquery::joins;

/// The clauses that have been read.
struct Clauses {
    all: Vec<Clause>,
    /// Where their variables begin among those in scope.
    first_local: usize,
    /// The `for` clauses that a condition can still narrow, each with the first slot of its expression.
    open: Vec<(usize, usize)>,
}

impl Clauses {
    fn join_on(&mut self, condition: &Expr) {
        for (index, first_slot) in &self.open {
            if let Clause::For(each) = &mut self.all[*index] {
                each.join_on(condition, *first_slot);
            }
        }
    }
}

impl Parser<'_> {
    pub(crate) fn flwor(&mut self) -> Parsed<Expr> {
        let mut clauses = Clauses { all: Vec::new(), first_local: self.locals.len(), open: Vec::new() };
        while (self.is_xquery() || clauses.all.is_empty()) && self.clause(&mut clauses)? {}
        self.at.expect("return")?;
        let body = self.located(Self::single)?;
        joins::guard(&body).into_iter().for_each(|guard| clauses.join_on(guard));
        Ok(Expr::Flwor(Box::new(Flwor { clauses: clauses.all, body })))
    }

    /// Whether there was one.
    fn clause(&mut self, clauses: &mut Clauses) -> Parsed<bool> {
        if self.at.eat("for") {
            self.separated(|parser| {
                // Each is a loop around the rest.
                (!clauses.all.is_empty()).then(|| parser.descend()).transpose()?;
                clauses.open.push((clauses.all.len(), parser.slots));
                parser.binding(true).map(|each| clauses.all.push(Clause::For(Box::new(each))))
            })?;
        } else if self.at.eat("let") {
            self.separated(|parser| {
                parser.let_binding().map(|(slot, value)| clauses.all.push(Clause::Let(slot, value)))
            })?;
        } else if self.at.eat("where") {
            let condition = self.located(Self::single)?;
            clauses.join_on(&condition);
            clauses.all.push(Clause::Where(condition));
        } else if self.at.eat_all(&["order", "by"]) || self.at.eat_all(&["stable", "order", "by"]) {
            self.descend()?;
            let (keys, directions) = self.separated(Self::order_key)?.into_iter().unzip();
            let slots = self.locals[clauses.first_local..].iter().map(|(_, slot)| *slot).collect();
            clauses.all.push(Clause::Order { keys, directions, slots });
        } else if self.at.eat_all(&["group", "by"]) {
            self.descend()?;
            self.grouping(clauses)?;
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// One or more, with commas between them.
    pub(super) fn separated<T>(&mut self, mut parse: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut all = vec![parse(self)?];
        while self.at.eat(",") {
            all.push(parse(self)?);
        }
        Ok(all)
    }

    pub(super) fn declared_type(&mut self) -> Parsed<Option<SequenceType>> {
        (self.is_xquery() && self.at.eat("as")).then(|| self.sequence_type()).transpose()
    }

    fn binding(&mut self, may_count: bool) -> Parsed<For> {
        let (name, declared) = (self.variable_name()?, self.declared_type()?);
        let at = self.at;
        let position =
            (may_count && self.is_xquery() && self.at.eat("at")).then(|| self.variable_name()).transpose()?;
        if position.as_ref() == Some(&name) && !self.is_skimming {
            return Err(at.coded("XQST0089", format!("${name} cannot be both the item and its position")));
        }
        self.at.expect("in")?;
        let items = self.located(Self::single)?;
        let slot = self.declare_local(name);
        self.innermost_loop = Some(slot);
        Ok(For { slot, position: position.map(|name| self.declare_local(name)), declared, items, joins: Vec::new() })
    }

    fn let_binding(&mut self) -> Parsed<(usize, Expr)> {
        let (name, declared) = (self.variable_name()?, self.declared_type()?);
        self.at.expect(":=")?;
        let value = self.located(|parser| {
            let value = parser.single()?;
            Ok(match declared {
                Some(declared) => Expr::Typed(Box::new(value), TypeOperator::Declared, Box::new(declared)),
                None => value,
            })
        })?;
        Ok((self.declare_local(name), value))
    }

    fn order_key(&mut self) -> Parsed<(Expr, Direction)> {
        let key = self.located(Self::single)?;
        let is_descending = !self.at.eat("ascending") && self.at.eat("descending");
        let is_empty_greatest = self.at.eat_all(&["empty", "greatest"])
            || (!self.at.eat_all(&["empty", "least"]) && self.module().is_empty_greatest);
        self.at.eat("collation").then(|| self.collation("XQST0076")).transpose()?;
        Ok((key, Direction { is_descending, is_empty_greatest }))
    }

    pub(super) fn collation(&mut self, code: &'static str) -> Parsed<()> {
        let (at, uri) = (self.at, self.at.uri()?);
        if functions::is_codepoint_collation(&uri, self.base_uri.as_deref()) {
            return Ok(());
        }
        Err(at.coded(code, format!("the collation {uri} is not supported; strings compare by code point")))
    }

    fn grouping(&mut self, clauses: &mut Clauses) -> Parsed<()> {
        let mut slots = self.separated(|parser| {
            let (start, name) = (parser.at, parser.variable_name()?);
            let slot = if parser.at.sees(&[":="]) || parser.at.sees(&["as"]) {
                parser.at = start;
                let (slot, mut value) = parser.let_binding()?;
                parser.atomize_declared(&mut value)?;
                clauses.all.push(Clause::Let(slot, value));
                slot
            } else {
                let bound = parser.locals[clauses.first_local..].iter().rfind(|(local, _)| *local == name);
                let unbound = || start.coded("XQST0094", format!("${name} is not a variable of this FLWOR expression"));
                bound.ok_or_else(unbound)?.1
            };
            parser.at.eat("collation").then(|| parser.collation("XQST0076")).transpose()?;
            Ok(slot)
        })?;
        slots.sort_unstable();
        slots.dedup();
        let others = self.locals[clauses.first_local..].iter().map(|(_, slot)| *slot);
        let others = Vec::from_iter(others.filter(|slot| slots.binary_search(slot).is_err()));
        clauses.all.push(Clause::Group { keys: slots.len(), slots: [slots, others].concat() });
        clauses.open.clear();
        Ok(())
    }

    /// The type that a grouping variable declares is that of its atomized value.
    fn atomize_declared(&self, value: &mut Expr) -> Parsed<()> {
        if let Expr::At(_, inner) = value
            && let Expr::Typed(operand, TypeOperator::Declared, _) = &mut **inner
        {
            **operand = self.standard("data", vec![std::mem::replace(&mut **operand, Expr::EMPTY)], self.at)?;
        }
        Ok(())
    }

    pub(crate) fn quantified(&mut self) -> Parsed<Expr> {
        let is_every = !self.at.eat("some") && self.at.eat("every");
        self.quantify(is_every)
    }

    fn quantify(&mut self, is_every: bool) -> Parsed<Expr> {
        let (first_slot, mut each) = (self.slots, self.binding(false)?);
        let test = if self.at.eat(",") {
            self.nested(|parser| parser.quantify(is_every))?
        } else {
            self.at.expect("satisfies")?;
            self.single()?
        };
        if !is_every {
            each.join_on(&test, first_slot);
        }
        Ok(Expr::Quantified(Box::new(Quantified { is_every, each, test })))
    }
}
