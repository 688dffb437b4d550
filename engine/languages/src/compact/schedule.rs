//! `schedule` as the source of a `receive`.

use std::sync::Arc;

use baton_model::{
    Channel, Timestamp, Value,
    destination::check_name,
    process::Schedule,
    schedule::{Missed, Overlap, Plan, Timetable, has_quartz_numbers},
};
use baton_xml::Node as Element;
use jaq_json::Val;

use super::{Compiler, expression::ExpressionText};

pub const ATTRIBUTES: [&str; 4] = ["timezone", "missed", "overlap", "parameters"];

impl Compiler<'_> {
    pub(super) fn schedule(&mut self, element: &Element, attribute: &Element) -> Option<Channel> {
        let plan = self.plan(element, attribute);
        let taken: Vec<_> = self.builder.process().schedules.iter().map(|known| known.name.clone()).collect();
        let name = self.trigger_name(element, "", &taken)?;
        let operation: Arc<str> = format!("schedule/{name}").into();
        self.builder.schedule(Schedule { name: name.into(), operation: operation.clone(), plan });
        Some(Channel::Operation(operation))
    }

    /// The process's name, and after it the element's `name`, or else a number if it is not the first.
    pub(super) fn trigger_name(&mut self, element: &Element, prefix: &str, taken: &[Arc<str>]) -> Option<String> {
        let is_free = |name: &String| taken.iter().all(|known| **known != **name);
        let first = format!("{prefix}{}", self.builder.process().name);
        let name = match element.attribute("name") {
            Some(own) => format!("{first}.{own}"),
            None => [first.clone()].into_iter().chain((2..).map(|number| format!("{first}.{number}"))).find(is_free)?,
        };
        match check_name(&name) {
            Ok(()) if is_free(&name) => return Some(name),
            Ok(()) => self.error(element, "repeatedName", format!("two sources are called `{name}`; rename one")),
            Err(error) => {
                self.error(element, "invalidName", format!("this source is named after its process: {error}"))
            }
        }
        None
    }

    fn plan(&mut self, element: &Element, attribute: &Element) -> Plan {
        let mut plan = Plan::new(attribute.value());
        if let Err(error) = plan.timetable() {
            self.error(attribute, "invalidValue", error.to_string());
        } else if has_quartz_numbers(&plan.cron) {
            let message = "with six fields and `?`, weekdays have Quartz's numbers, where 2 is Monday, and not Unix's \
                           or Spring's; write names such as MON to leave no doubt";
            self.diagnostics.warning(self.file, attribute.position(), "quartzWeekday", message);
        }
        if let Some(zone) = element.attribute_node("timezone") {
            plan.timezone = zone.value().trim().to_owned();
            if let Err(error) = Timetable::parse("@daily", &plan.timezone) {
                self.error(&zone, "invalidValue", error.to_string());
            }
        }
        let missed = [("once", Missed::Once), ("all", Missed::All), ("skip", Missed::Skip)];
        let overlap = [("allow", Overlap::Allow), ("skip", Overlap::Skip)];
        Plan {
            missed: self.choice(element, "missed", &missed).unwrap_or(plan.missed),
            overlap: self.choice(element, "overlap", &overlap).unwrap_or(plan.overlap),
            parameters: self.parameters(element).unwrap_or(plan.parameters),
            ..plan
        }
    }

    fn parameters(&mut self, element: &Element) -> Option<Value> {
        let attribute = element.attribute_node("parameters")?;
        let program = self.program(&ExpressionText::of_attribute(&attribute))?;
        let cause = match program.variables().first() {
            Some(name) => format!("`parameters` are fixed at deployment, so they cannot read ${name}"),
            None => match program.run(&Val::Null, &[], Timestamp::from_millis(0)) {
                Ok(value) if matches!(value.json(), Ok(Val::Obj(_))) => return Some(value),
                Ok(_) => "expected an object as `parameters`, such as {region: \"eu\"}".to_owned(),
                Err(error) => error.to_string(),
            },
        };
        self.error(&attribute, "invalidValue", cause);
        None
    }
}
