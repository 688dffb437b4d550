//! Parses the declarations of variables, functions and options.

use crate::xpath::FUNCTIONS_NAMESPACE;
use crate::xpath::parse::Parser;
use crate::xpath::scan::{Parsed, Scanner};
use crate::xpath::types::SequenceType;
use crate::xquery::module::{Function, Global};
use crate::{QName, XML_NAMESPACE, XSD_NAMESPACE, XSI_NAMESPACE, trim};

impl Parser<'_> {
    /// Whether there was one.
    pub(super) fn declaration(&mut self) -> Parsed<bool> {
        if self.at.eat_all(&["declare", "variable"]) {
            self.variable_declaration()?;
        } else if self.at.eat_all(&["declare", "function"]) {
            self.function_declaration()?;
        } else if self.at.eat_all(&["declare", "option"]) {
            let (start, name) = (self.at, self.qname()?);
            self.at.string()?.ok_or_else(|| self.at.expected("a value in quotes"))?;
            if name.namespace.is_empty() {
                return Err(start.coded("XPST0081", format!("the option {name} needs a prefix")));
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn check_exported(&mut self, name: &QName, at: Scanner<'_>) -> Parsed<()> {
        match self.module().namespace.as_ref().filter(|own| **own != name.namespace) {
            Some(own) => {
                Err(at.coded("XQST0048", format!("what a library module declares must be in its namespace, {own}")))
            }
            None => Ok(()),
        }
    }

    fn variable_declaration(&mut self) -> Parsed<()> {
        let (start, at) = (self.at, self.location());
        let (name, declared, is_external) = (self.variable_name()?, self.declared_type()?, self.at.eat("external"));
        let has_value = self.at.eat(":=");
        if !is_external && !has_value {
            return Err(self.at.expected("`:=` or `external`"));
        }
        let value = has_value.then(|| self.body(Self::single)).transpose()?;
        self.check_exported(&name, start)?;
        let module = self.module();
        let globals = &mut module.linked.globals;
        if module.variables.insert(name.clone(), globals.len()).is_some_and(|earlier| globals[earlier].is_wanted) {
            return Err(start.coded("XQST0049", format!("the variable ${name} is declared twice")));
        }
        globals.push(Global { name, declared, is_external, is_wanted: true, value, at });
        Ok(())
    }

    fn function_declaration(&mut self) -> Parsed<()> {
        let (start, name) = (self.at, self.function_name()?);
        let written = trim(&start.rest()[..self.at.offset() - start.offset()]).to_owned();
        self.at.expect("(")?;
        let parameters = if self.at.sees(&[")"]) { Vec::new() } else { self.separated(Self::parameter)? };
        self.at.expect(")")?;
        let result = self.declared_type()?;
        let body = if self.at.eat("external") { None } else { Some(self.body(|parser| parser.enclosed(false))?) };
        match &*name.namespace {
            "" => return Err(start.coded("XQST0060", format!("{written}() needs a namespace; write local:{written}"))),
            FUNCTIONS_NAMESPACE | XML_NAMESPACE | XSD_NAMESPACE | XSI_NAMESPACE => {
                let message = format!("{written}() is in a namespace of the standard; write local:{}", name.local);
                return Err(start.coded("XQST0045", message));
            }
            _ => self.check_exported(&name, start)?,
        }
        let body = body.ok_or_else(|| start.coded("XPST0017", format!("there is no external function {written}()")))?;
        let module = self.module();
        let index = module.function_index(name, parameters.len());
        if module.linked.functions[index].is_some() {
            return Err(start.coded("XQST0034", format!("the function {written}() is declared twice")));
        }
        module.linked.functions[index] = Some(Function { name: written, parameters, result, body });
        Ok(())
    }

    fn parameter(&mut self) -> Parsed<(QName, Option<SequenceType>)> {
        let (start, name) = (self.at, self.variable_name()?);
        if self.locals.iter().any(|(earlier, _)| *earlier == name) {
            return Err(start.coded("XQST0039", format!("there are two parameters named ${name}")));
        }
        self.declare_local(name.clone());
        Ok((name, self.declared_type()?))
    }
}
