//! Calling through an HTTP binding: the request for a message, and what the answer means.

use baton_model::{Fault, HttpRequest, Outgoing, Reach, Response, Value, soap::shape::Shape};
use baton_xml::{Document, Node};

use super::{
    escaped,
    layout::{Exchange, FORM},
};
use crate::bpel::data::unusable;

/// These come from the way to the service, whatever their body.
const NOT_REACHED: [u16; 4] = [401, 408, 503, 504];

fn authority(url: &str) -> Option<&str> {
    url.split(['/', '?']).nth(2)
}

impl Exchange {
    /// Turns the SOAP request for a message into that of the binding. Its SOAP headers become HTTP headers.
    pub fn write_request(&self, message: &Outgoing, request: &mut HttpRequest) -> Result<(), Fault> {
        let (input, parts) = (&self.input, self.input.message.split(&message.body).map_err(unusable)?);
        let text = |index: usize| escaped(&parts[index].as_ref().map(Node::text).unwrap_or_default());
        let template = match self.location.trim_start_matches('/') {
            "" => request.url.clone(),
            location => format!("{}/{location}", request.url.trim_end_matches('/')),
        };
        let (mut url, mut fields) = (template.clone(), Vec::new());
        for (index, item) in input.message.parts.iter().enumerate() {
            let marks = [format!("({})", item.name), format!("{{{}}}", item.name)];
            if input.fills_url && marks.iter().any(|mark| template.contains(mark)) {
                url = marks.iter().fold(url, |url, mark| url.replace(mark, &text(index)));
            } else if input.has_form && input.fields().any(|field| field == index) {
                fields.push(format!("{}={}", escaped(&item.name), text(index)));
            }
        }
        let steps = |url: &str| {
            url.split('?').take(1).flat_map(|path| path.split('/')).filter(|it| matches!(*it, "." | "..")).count()
        };
        if steps(&url) > steps(&template) {
            return Err(unusable("a part that goes in the path of the URL cannot be `.` or `..`"));
        }
        if request.reach == Reach::Partner && authority(&url) != authority(&template) {
            request.reach = Reach::Computed;
        }
        request.body = input.write_body(&parts).filter(|_| self.has_body());
        if input.has_form && self.has_body() && request.body.is_none() {
            request.body = Some(Value::from_body(FORM, fields.join("&")));
        } else if !fields.is_empty() {
            url = format!("{url}{}{}", if url.contains('?') { '&' } else { '?' }, fields.join("&"));
        }
        let others = message.fields.soap.iter().flat_map(|context| &context.others);
        let others = others.filter_map(|xml| Some(Document::parse_str(xml).ok()?.root_element()));
        request.headers = input.write_headers(&parts);
        let is_new =
            |header: &Node| input.headers.iter().all(|(name, _)| !name.eq_ignore_ascii_case(header.local_name()));
        request.headers.extend(others.filter(is_new).map(|header| (header.local_name().to_owned(), header.text())));
        let accepted = self.output.as_ref().and_then(|output| output.body.as_ref());
        if let Some((_, kind)) =
            accepted.filter(|_| request.headers.iter().all(|it| !it.0.eq_ignore_ascii_case("accept")))
        {
            request.headers.push(("Accept".to_owned(), kind.clone()));
        }
        (request.method, request.url, request.soap) = (self.method.clone(), url, None);
        request.once &= self.method == "POST";
        Ok(())
    }

    pub fn read_answer(&self, response: &Response) -> Result<Value, Fault> {
        let status = response.status;
        if !(200..300).contains(&status) {
            let failure = || Fault::call_failed(format!("the call was answered with status {status}"));
            return Err(self.declared_fault(response).unwrap_or_else(failure));
        }
        let Some(output) = &self.output else { return Ok(Value::null()) };
        let message =
            output.read(&response.headers, response.body.as_ref()).and_then(|parts| output.message.accept(&parts));
        message.map_err(|error| Fault::call_failed(format!("the answer is not the operation's output: {error}")))
    }

    fn declared_fault(&self, response: &Response) -> Option<Fault> {
        let root =
            response.body.as_ref().filter(|_| !NOT_REACHED.contains(&response.status))?.xml().ok()?.root_element();
        self.faults.iter().find_map(|(name, message)| {
            let value = message
                .accept(&[Some(root.clone())])
                .ok()
                .filter(|_| matches!(&message.parts[..], [it] if it.recognises(&root)))?;
            let data = Some(Shape::Message(message.clone()).fault_data(value));
            Some(Fault {
                data,
                ..Fault::new(name.clone(), format!("the call was answered with status {}", response.status))
            })
        })
    }
}
