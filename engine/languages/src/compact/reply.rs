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
        let attributes = ["operation", "faultName", "message", "status", "contentType", "as", "types"];
        self.basic(element, &attributes, &["header", "body", "correlation", "correlations"]);
        let fault = self.template(element, "faultName", fault_name);
        let status = self.template(element, "status", |text| number::<u16>(text, 200, 599));
        let (headers, content, conversion) = (self.headers(element), self.body(element), self.conversion(element));
        let correlations = self.correlations(element);
        let operation = self.required(element, "operation")?;
        let exchange = self.reply_exchange(&operation);
        let message = self.template(element, "message", |text| Ok(text.to_owned()));
        if element.attribute("faultName").is_none() {
            self.only_with(element, &["message"], "`faultName`");
        }
        let served = self.soap.served(operation.value());
        let text = content.text().to_owned();
        let response = Expr::new(&text, move |env| {
            let (name, headers) = (evaluate(&fault, env)?, headers.values(env)?);
            let body = conversion.apply(&content, content.under(&headers, content.value(env)?)?)?;
            let message = evaluate(&message, env)?;
            let status = evaluate(&status, env)?.unwrap_or(if name.is_some() { UNPROCESSABLE } else { OK });
            let fault = name.map(|name| {
                let message = message.unwrap_or_else(|| format!("the process replied with the fault {}", name.local));
                let data = body.clone().map(|value| FaultData { value, declared_type: None });
                Box::new(Fault { data, status: Some(status), ..Fault::new(name, message) })
            });
            let response = Response { headers, fault, ..Response::new(status, body) };
            let unfit = |error| Fault::expression_failed(format!("the reply does not fit its WSDL: {error}"));
            served.iter().try_for_each(|served| served.check_reply(&response)).map_err(unfit)?;
            Ok(response)
        });
        Some(Activity::Reply(Reply { exchange, response, correlations }))
    }
}
