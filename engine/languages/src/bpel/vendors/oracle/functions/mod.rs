//! The functions of `ora:`, `xp20:`, `oraext:` and `dvm:`. They have moved between those namespaces from one release
//! to the next, so each is known in all of them.

mod dates;
mod instance;
mod nodes;
mod refused;
mod tables;
mod text;
mod transforms;
mod variables;

use std::sync::Arc;

use baton_model::{Fault, StandardFault, diagnostic::nearest};
use baton_xml::{
    Node, QName, SourceNode,
    xpath::{self, Call, EvalError, Host, Value as Outcome, Variables, XPath},
};

use super::names::{JAVA, NO_JAVA, is_vendors};
use crate::bpel::{
    compile::Compiler,
    data::{
        fail,
        function::{Execution, Function, Functions, Invocation},
    },
    dialect::Support,
    document::is_bpel_namespace,
};

type Answer = Result<Outcome, Fault>;
type Bound = Result<Function, String>;

enum Body {
    Plain(fn(&Invocation<'_>) -> Answer),
    /// An expression of XPath 2.0, in which the arguments are the strings `$a`, `$b` and `$c`.
    XPath(&'static str),
    /// One that depends on where it is called.
    Placed(fn(&mut Compiler<'_>, &SourceNode, &Call<'_>) -> Bound),
}

/// A name, the fewest and the most arguments, and what it does.
type Row = (&'static str, usize, usize, Body);

const MANY: usize = usize::MAX;

fn rows() -> impl Iterator<Item = &'static Row> {
    [dates::ROWS, instance::ROWS, nodes::ROWS, tables::ROWS, text::ROWS, transforms::ROWS, variables::ROWS]
        .into_iter()
        .flatten()
}

/// JDeveloper's own spellings differ in case, as in `getCompositeInstanceId` and `getComponentInstanceID`.
fn row(name: &str) -> Option<&'static Row> {
    rows().find(|row| row.0.eq_ignore_ascii_case(name))
}

pub fn support(call: &Call<'_>) -> Support {
    let (namespace, name) = (&*call.name.namespace, &*call.name.local);
    let is_standard = is_bpel_namespace(namespace) || namespace.ends_with("/business-process/");
    match refused::instead(namespace, name) {
        _ if is_standard && name == "getVariableData" => Support::Implemented,
        _ if !is_vendors(namespace) && !namespace.starts_with("http://xmlns.oracle.com/") => Support::Foreign,
        Some(instead) => Support::refused(instead),
        None if namespace.strip_prefix(JAVA).is_some_and(|class| !class.starts_with("oracle.")) => {
            Support::refused(NO_JAVA)
        }
        None if row(name).is_some() => Support::Implemented,
        None => Support::Refused(
            nearest(name, rows().map(|row| row.0))
                .map_or("write it in XPath or a stylesheet".to_owned(), |near| format!("did you mean `{near}`?")),
        ),
    }
}

pub fn bind(compiler: &mut Compiler<'_>, at: &SourceNode, call: &Call<'_>) -> Bound {
    let (name, fewest, most, body) =
        row(&call.name.local).ok_or_else(|| format!("`{}` is not supported", call.name))?;
    let given = call.arguments.len();
    if !(*fewest..=*most).contains(&given) {
        let expected = match *most {
            MANY => format!("{fewest} or more"),
            most if most == *fewest => most.to_string(),
            most => format!("{fewest} to {most}"),
        };
        return Err(format!("{name}() takes {expected} arguments, but is given {given}"));
    }
    match body {
        Body::Plain(body) => Ok(Arc::new(*body)),
        Body::Placed(bind) => bind(compiler, at, call),
        Body::XPath(text) => {
            let xpath = xpath_2(text)?;
            Ok(Arc::new(move |call| evaluate(&xpath, (0..3).map(|index| call.text(index).into()))))
        }
    }
}

fn xpath_2(text: &str) -> Result<XPath, String> {
    XPath::compile(text, xpath::Dialect::XPath2Compatible, &|_| None).map_err(|error| error.to_string())
}

fn evaluate(xpath: &XPath, arguments: impl IntoIterator<Item = Outcome>) -> Answer {
    let mut variables: Variables =
        ["a", "b", "c"].map(|name| QName::new("", name)).into_iter().zip(arguments).collect();
    xpath.evaluate(None, &mut variables).or_else(unfit)
}

fn unfit<T>(message: impl ToString) -> Result<T, Fault> {
    fail(StandardFault::SubLanguageExecutionFault, message.to_string())
}

fn constant(text: String) -> Bound {
    Ok(Arc::new(move |_| Ok(text.clone().into())))
}

/// The nodes that an argument selects.
fn selected<'c>(call: &'c Invocation<'_>, index: usize) -> &'c [Node] {
    if let Some(Outcome::Nodes(nodes)) = call.arguments.get(index) { nodes } else { &[] }
}

/// The first of them, if it is an element or a document that has one.
fn element(call: &Invocation<'_>, index: usize) -> Result<Node, Fault> {
    let first = selected(call, index).first();
    let found = first.and_then(|it| if it.is_element() { Some(it.clone()) } else { it.elements().next() });
    found.map_or_else(|| unfit(format!("expected an element as argument {}", index + 1)), Ok)
}

/// The calls of these functions in something that is no expression of the process.
#[derive(Default)]
pub struct Calls(Functions);

impl Calls {
    pub fn bind(compiler: &mut Compiler<'_>, at: &SourceNode, calls: &[Call<'_>]) -> Result<Self, String> {
        let mut functions = Functions::default();
        for call in calls {
            match support(call) {
                Support::Implemented => functions.add(call, bind(compiler, at, call)?),
                Support::Refused(instead) => {
                    return Err(format!("the function `{}` is not supported; {instead}", call.name));
                }
                _ => return Err(format!("the function `{}` is not supported; use XPath's own", call.name)),
            }
        }
        Ok(Self(functions))
    }

    pub fn host<'a>(&'a self, variables: Variables, execution: Option<&'a Execution>) -> impl Host + use<'a> {
        Calling { functions: &self.0, variables, execution }
    }
}

struct Calling<'a> {
    functions: &'a Functions,
    variables: Variables,
    execution: Option<&'a Execution>,
}

impl Host for Calling<'_> {
    fn variable(&mut self, name: &QName) -> Result<Outcome, EvalError> {
        self.variables.variable(name)
    }

    fn call(&mut self, name: &QName, arguments: Vec<Outcome>, _: Option<&Node>) -> Result<Outcome, EvalError> {
        let function = self.functions.find(name, &arguments).ok_or_else(|| EvalError::UnknownFunction(name.clone()))?;
        let called = function(&Invocation { arguments: &arguments, draft: None, execution: self.execution });
        called.map_err(|fault| EvalError::Invalid(fault.message))
    }
}
