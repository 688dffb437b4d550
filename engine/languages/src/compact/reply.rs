//! `reply`: the answer to an open request.

use baton_model::{
    Fault, FaultData, Response,
    process::{Activity, Expr, Reply},
};
use baton_xml::Node as Element;

use super::{
    Compiler,
    scope::fault_name,
    template::{evaluate, number},
};

const OK: u16 = 200;
const UNPROCESSABLE: u16 = 422;

impl Compiler<'_> {
    pub(super) fn reply(&mut self, element: &Element) -> Option<Activity> {
        let attributes = ["operation", "faultName", "status", "contentType"];
        self.basic(element, &attributes, &["header", "body", "correlation", "correlations"]);
        let fault = self.template(element, "faultName", fault_name);
        let status = self.template(element, "status", |text| number::<u16>(text, 200, 599));
        let (headers, body) = (self.headers(element), self.body(element));
        let correlations = self.correlations(element);
        let operation = self.required(element, "operation")?;
        let exchange = self.reply_exchange(&operation);
        let text = body.text().to_owned();
        let response = Expr::new(&text, move |env| {
            let (name, headers) = (evaluate(&fault, env)?, headers.values(env)?);
            let body = body.under(&headers, body.value(env)?)?;
            let status = evaluate(&status, env)?.unwrap_or(if name.is_some() { UNPROCESSABLE } else { OK });
            let fault = name.map(|name| {
                let message = format!("the process replied with the fault {}", name.local);
                let data = body.clone().map(|value| FaultData { value, declared_type: None });
                Box::new(Fault { data, status: Some(status), ..Fault::new(name, message) })
            });
            Ok(Response { status, headers, body, fault })
        });
        Some(Activity::Reply(Reply { exchange, response, correlations }))
    }
}
