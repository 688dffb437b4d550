//! Compiles the content of templates, and the instructions that choose, repeat, bind and call.

use super::children::Child;
use super::{Compiler, Kind};
use crate::trim;
use crate::xslt::XSLT_NAMESPACE;
use crate::xslt::element::{Compiled, Element};
use crate::xslt::program::{
    Analysis, Avt, Binding, Body, Criterion, DEFAULT_MODE, Expression, Grouping, Instruction, Sort, Variable,
    preserves_space,
};

impl Binding {
    pub(in crate::xslt) fn has_value(&self) -> bool {
        self.select.is_some() || !self.body.is_empty()
    }
}

impl Compiler<'_, '_> {
    /// Compiles the content of `parent`, apart from its first `skipped` elements.
    pub(super) fn body(&mut self, parent: &Element, skipped: usize) -> Compiled<Body> {
        let (scope, keeps_space) = (self.locals.len(), preserves_space(&parent.node));
        let (mut body, mut elements) = (Body::new(), 0);
        for child in parent.content()? {
            match child {
                Child::Text(text) if !trim(&text).is_empty() || (keeps_space && elements >= skipped) => {
                    body.push((Instruction::Text { text, is_unescaped: false }, parent.clone()));
                }
                Child::Text(_) => {}
                Child::Element(at) => {
                    elements += 1;
                    if elements > skipped && !at.is("fallback") {
                        body.push((self.element(&at)?, at));
                    }
                }
            }
        }
        self.locals.truncate(scope);
        Ok(body)
    }

    /// What either an attribute's expression or the content gives. `both` is the code of the error of having both.
    pub(super) fn selected_or_content(
        &mut self,
        at: &Element,
        attribute: &str,
        skipped: usize,
        both: &str,
    ) -> Compiled<Body> {
        let Some(select) = self.optional_expression(at, attribute)? else { return self.body(at, skipped) };
        if at.is_2() && !self.body(at, skipped)?.is_empty() {
            at.require(false, both, || format!("there is both a `{attribute}` and content; remove one"))?;
        }
        Ok(vec![(Instruction::Sequence(select), at.clone())])
    }

    fn element(&mut self, at: &Element) -> Compiled<Instruction> {
        let namespace = at.node.namespace();
        if namespace != XSLT_NAMESPACE
            && at.designated("extension-element-prefixes", "XTSE1430")?.iter().all(|uri| uri != namespace)
        {
            return self.literal(at);
        }
        if at.has_instruction(at.node.name()) {
            return self.instruction(at);
        }
        match at.node.element(XSLT_NAMESPACE, "fallback") {
            Some(fallback) => Ok(Instruction::Choose(vec![(None, self.body(&at.child(&fallback), 0)?)])),
            None if at.xslt_name()?.is_empty() => Err(at.unsupported()),
            None => Err(at.misplaced()),
        }
    }

    fn instruction(&mut self, at: &Element) -> Compiled<Instruction> {
        match at.xslt_name()? {
            "for-each" => {
                let sorts = self.sorts(at)?;
                let body = self.body(at, sorts.len())?;
                Ok(Instruction::ForEach(self.required_expression(at, "select")?, sorts, body))
            }
            "for-each-group" => self.grouping(at).map(|grouping| Instruction::ForEachGroup(Box::new(grouping))),
            "perform-sort" => {
                let sorts = self.sorts(at)?;
                at.require(!sorts.is_empty(), "XTSE0010", || "<xsl:perform-sort> needs an <xsl:sort>".to_owned())?;
                let body = self.selected_or_content(at, "select", sorts.len(), "XTSE1040")?;
                Ok(Instruction::PerformSort(sorts, body))
            }
            "analyze-string" => self.analysis(at).map(|analysis| Instruction::AnalyzeString(Box::new(analysis))),
            "if" => Ok(Instruction::Choose(vec![self.branch(at)?])),
            "choose" => self.choose(at),
            "variable" => {
                let binding = self.binding(at)?;
                self.note_variable(Variable::Local(self.locals.len()), at);
                self.locals.push(binding.name.clone());
                Ok(Instruction::Variable(Box::new(binding)))
            }
            "sequence" => match self.body(at, 0)?.first() {
                Some((_, content)) => Err(content.coded("XTSE0010", "<xsl:sequence> takes a `select` and no content")),
                None => self.required_expression(at, "select").map(Instruction::Sequence),
            },
            "apply-templates" => self.apply_templates(at),
            "apply-imports" => self.arguments(at, "").map(Instruction::ApplyImports),
            "next-match" => self.arguments(at, "fallback").map(Instruction::NextMatch),
            "call-template" => self.call_template(at),
            name => self.constructor(at, name),
        }
    }

    pub(super) fn binding(&mut self, at: &Element) -> Compiled<Binding> {
        let binding = Binding {
            select: self.optional_expression(at, "select")?,
            body: self.body(at, 0)?,
            name: at.name()?,
            declared: at.declared_type()?,
            is_tunnel: at.flag("tunnel", false)?,
            is_required: at.flag("required", false)?,
            at: at.clone(),
        };
        if binding.select.is_some() && !binding.body.is_empty() {
            return Err(at.coded("XTSE0620", "there is both a `select` and content; remove one"));
        }
        if binding.is_required && binding.has_value() {
            return Err(at.coded("XTSE0010", "a required parameter cannot have a default; remove it"));
        }
        Ok(binding)
    }

    fn branch(&mut self, at: &Element) -> Compiled<(Option<Expression>, Body)> {
        Ok((Some(self.required_expression(at, "test")?), self.body(at, 0)?))
    }

    fn choose(&mut self, at: &Element) -> Compiled<Instruction> {
        let parts = at.parts()?;
        let has_when = parts.iter().any(|part| part.is("when"));
        at.require(has_when, "XTSE0010", || "<xsl:choose> needs an <xsl:when>".to_owned())?;
        let branches = parts.iter().zip(1..).map(|(part, place)| match part.xslt_name()? {
            "when" => self.branch(part),
            "otherwise" if place == parts.len() => Ok((None, self.body(part, 0)?)),
            _ => Err(part.misplaced()),
        });
        branches.collect::<Compiled<_>>().map(Instruction::Choose)
    }

    /// The `xsl:with-param` elements in `at`, which may have `other` elements too.
    fn arguments(&mut self, at: &Element, other: &str) -> Compiled<Vec<Binding>> {
        let mut arguments: Vec<Binding> = Vec::new();
        for part in at.parts()?.iter().filter(|part| !part.is(other)) {
            if part.xslt_name()? != "with-param" {
                return Err(part.misplaced());
            }
            let argument = self.binding(part)?;
            let is_new = arguments.iter().all(|earlier| earlier.name != argument.name);
            part.require(is_new, "XTSE0670", || format!("the parameter {} is given twice", argument.name))?;
            arguments.push(argument);
        }
        Ok(arguments)
    }

    fn apply_templates(&mut self, at: &Element) -> Compiled<Instruction> {
        let parts = at.parts()?;
        let sorts = parts.iter().filter(|part| part.is("sort")).map(|sort| self.sort(sort)).collect::<Compiled<_>>()?;
        let mode = match at.get("mode") {
            None => Some(DEFAULT_MODE),
            Some(mode) if at.allows_2() && trim(mode) == "#current" => None,
            Some(mode) => Some(self.mode(at, mode)?),
        };
        let select = self.expression(at, at.get("select").unwrap_or("node()"))?;
        Ok(Instruction::ApplyTemplates { select, sorts, mode, arguments: self.arguments(at, "sort")? })
    }

    fn call_template(&mut self, at: &Element) -> Compiled<Instruction> {
        let (name, arguments) = (at.name()?, self.arguments(at, "")?);
        let template = self.find(at, Kind::Template, &name)?;
        let mut unknown: Vec<_> = arguments.iter().filter(|argument| !argument.is_tunnel).collect();
        for parameter in template.at.leading("param")? {
            let (wanted, count) = (parameter.name()?, unknown.len());
            if !parameter.flag("tunnel", false)? {
                unknown.retain(|argument| argument.name != wanted);
                if unknown.len() == count && parameter.flag("required", false)? {
                    return Err(at.coded("XTSE0690", format!("the template {name} needs the parameter {wanted}")));
                }
            }
        }
        if let Some(argument) = unknown.first() {
            at.require(false, "XTSE0680", || format!("the template {name} has no parameter {}", argument.name))?;
        }
        Ok(Instruction::CallTemplate(template.number, arguments))
    }

    fn sorts(&mut self, parent: &Element) -> Compiled<Vec<Sort>> {
        parent.leading("sort")?.iter().map(|sort| self.sort(sort)).collect()
    }

    fn sort(&mut self, at: &Element) -> Compiled<Sort> {
        at.xslt_name()?;
        let mut key = self.selected_or_content(at, "select", 0, "XTSE1015")?;
        if key.is_empty() || (!at.allows_2() && at.get("select").is_none()) {
            key = vec![(Instruction::Sequence(self.expression(at, ".")?), at.clone())];
        }
        Ok(Sort {
            key,
            data_type: self.optional_avt(at, "data-type")?,
            order: self.optional_avt(at, "order")?,
            case_order: self.optional_avt(at, "case-order")?,
            lang: self.optional_avt(at, "lang")?,
            collation: self.collation(at, "XTDE1035")?,
            at: at.clone(),
        })
    }

    fn collation(&mut self, at: &Element, code: &str) -> Compiled<Avt> {
        let fixed = at.get("collation").filter(|uri| !uri.contains('{'));
        at.check_collation(code, "collation", fixed.unwrap_or_default())?;
        self.optional_avt(at, "collation")
    }

    fn grouping(&mut self, at: &Element) -> Compiled<Grouping> {
        let given = ["group-by", "group-adjacent", "group-starting-with", "group-ending-with"].map(|name| at.get(name));
        let by = match given {
            [Some(key), None, None, None] => Criterion::Key(self.expression(at, key)?),
            [None, Some(key), None, None] => Criterion::Adjacent(self.expression(at, key)?),
            [None, None, Some(pattern), None] => Criterion::StartingWith(self.patterns(at, pattern)?),
            [None, None, None, Some(pattern)] => Criterion::EndingWith(self.patterns(at, pattern)?),
            _ => {
                let message = "give exactly one of group-by, group-adjacent, group-starting-with and group-ending-with";
                return Err(at.coded("XTSE1080", message));
            }
        };
        let (select, sorts) = (self.required_expression(at, "select")?, self.sorts(at)?);
        Ok(Grouping {
            select,
            by,
            collation: self.collation(at, "XTDE1110")?,
            body: self.body(at, sorts.len())?,
            sorts,
        })
    }

    fn analysis(&mut self, at: &Element) -> Compiled<Analysis> {
        let (mut matching, mut other) = (None, None);
        for part in at.parts()? {
            match part.xslt_name()? {
                "matching-substring" if matching.is_none() => matching = Some(self.body(&part, 0)?),
                "non-matching-substring" if other.is_none() => other = Some(self.body(&part, 0)?),
                "fallback" => {}
                _ => return Err(part.misplaced()),
            }
        }
        if matching.is_none() && other.is_none() {
            return Err(at.coded("XTSE1130", "add an <xsl:matching-substring> or an <xsl:non-matching-substring>"));
        }
        Ok(Analysis {
            select: self.required_expression(at, "select")?,
            regex: self.avt(at, at.required("regex")?)?,
            flags: self.optional_avt(at, "flags")?,
            matching: matching.unwrap_or_default(),
            other: other.unwrap_or_default(),
        })
    }
}
