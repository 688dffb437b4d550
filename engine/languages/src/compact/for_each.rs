//! `forEach`: a round for each item of an array.

use baton_model::{
    Value,
    process::{Activity, Collect, ForEach, Formula, Round, Rounds, Scope},
};
use baton_xml::Node as Element;
use jaq_json::Val;

use super::{
    Compiler, Placement,
    expression::ExpressionText,
    template::{Template, number},
    timer::duration,
};

const ATTRIBUTES: [&str; 8] = ["in", "variable", "index", "parallel", "maxParallel", "collect", "into", "timeout"];

impl Compiler<'_> {
    pub(super) fn for_each(&mut self, element: &Element, place: Placement) -> Option<Activity> {
        self.activity_attributes(element, &ATTRIBUTES);
        let items = self.required(element, "in").map(|items| self.expression(&ExpressionText::of_attribute(&items)));
        let max_parallel = self.template(element, "maxParallel", |text| number(text, 1, u32::MAX.into()));
        let parallel = self.flag(element, "parallel").unwrap_or(max_parallel.is_some());
        if !parallel {
            self.only_with(element, &["maxParallel"], "parallel=\"yes\"");
        }
        let timeout = self.template(element, "timeout", duration).map(Template::into_expr);
        let gathers = element.attribute("collect").or(element.attribute("into")).is_some();
        let [collect, into] = ["collect", "into"].map(|name| gathers.then(|| self.required(element, name)).flatten());
        let into = into.map(|attribute| self.written_variable(&attribute));

        let round = self.builder.reserve(Some(place.parent), "", None, element.position());
        self.links.seal(round);
        self.names.enter(round, true);
        let [item, index] = ["variable", "index"].map(|name| {
            let attribute = element.attribute_node(name)?;
            if !self.names.declare(attribute.value()) {
                self.error(&attribute, "repeatedName", "`variable` and `index` need different names");
            }
            Some(self.written_variable(&attribute))
        });
        let body = self.activity_block(element, &[], place.later_in(round));
        let result = collect.map(|result| self.expression(&ExpressionText::of_attribute(&result)).into_result());
        self.names.leave();
        self.builder.fill(round, Activity::Scope(Box::new(Scope::around(body))));

        let bind = Formula::with_input(element.attribute("variable").unwrap_or_default(), move |_, round: &Round| {
            let index = index.map(|id| (id, Value::from_json(Val::from(round.number as usize))));
            Ok(item.zip(round.item.clone()).into_iter().chain(index).collect())
        });
        let items = items?.into_expr(|items, env| match items.json(env)? {
            array @ Val::Arr(_) => Ok(Value::from_json(array)),
            other => Err(items.expected("an array", &other)),
        });
        Some(Activity::ForEach(Box::new(ForEach {
            rounds: Rounds::Items(items),
            bind,
            body: round,
            parallel,
            max_parallel: max_parallel.map(Template::into_expr),
            completion: None,
            collect: result.zip(into).map(|(result, into)| Collect { result, into }),
            timeout,
        })))
    }
}
