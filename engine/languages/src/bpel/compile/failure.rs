//! What dialects put around the call of an `invoke`, and how its failure becomes a vendor's fault.

use baton_model::{
    Fault, FaultName, Value,
    process::{Activity, Catch, Expr, Formula, Invoke, NodeId, Scope},
    soap::shape::text_of,
};
use baton_xml::Node;

use super::Compiler;
use crate::bpel::data::unusable;

impl Compiler<'_> {
    /// Changes the call in what an `invoke` has compiled to, which its own handlers may have made a scope.
    pub fn with_call(
        &mut self,
        id: NodeId,
        built: Activity,
        change: impl FnOnce(&mut Self, NodeId, Invoke) -> Option<Activity>,
    ) -> Option<Activity> {
        match built {
            Activity::Invoke(call) => change(self, id, *call),
            Activity::Scope(scope) => {
                let call = std::mem::replace(&mut self.builder.node_mut(scope.body).activity, Activity::Empty);
                let changed = self.with_call(scope.body, call, change)?;
                self.builder.fill(scope.body, changed);
                Some(Activity::Scope(scope))
            }
            other => Some(other),
        }
    }

    /// What the node `id` does for a call that, once it has failed for good, throws the fault made from the cause.
    pub fn throwing_on_failure(
        &mut self,
        element: &Node,
        id: NodeId,
        call: Invoke,
        label: &str,
        fault: impl Fn(String) -> Fault + Clone + Send + Sync + 'static,
    ) -> Activity {
        let (body, position) = (self.reserve_inner(id), element.position());
        self.builder.fill(body, Activity::Invoke(Box::new(call)));
        let catches = ["callFailed", "timeout"].map(|name| {
            let handler = self.builder.reserve(Some(id), "", None, position);
            let (kept, fault) = (self.builder.hidden_variable("cause", handler), fault.clone());
            let throw = self.builder.reserve(Some(handler), "", None, position);
            let fault = Expr::new(label, move |env| {
                Ok(fault(text_of(&env.variable(kept).unwrap_or_else(Value::null)).map_err(unusable)?))
            });
            self.builder.fill(throw, Activity::Throw(fault));
            let bind =
                Formula::with_input("", move |_, fault: &Fault| Ok(vec![(kept, Value::string(&*fault.message))]));
            let catch = Catch { name: Some(FaultName::plain(name)), fit: None, bind: Some(bind), body: throw };
            self.builder.fill(handler, Activity::Catch(catch));
            handler
        });
        Activity::Scope(Box::new(Scope { catches: catches.into(), ..Scope::around(body) }))
    }
}
