//! Which instances a request is about, and how much of their values it wants to see.

use baton_interpreter::Status;
use baton_model::{InstanceId, Timestamp, Value, value::View};
use baton_runtime::InstanceFilter;
use serde::Deserialize;
use utoipa::IntoParams;

use super::{FromText, Text, Within};

/// A number that PostgreSQL's `integer` can hold.
type Number<const MIN: usize> = Within<MIN, { i32::MAX as usize }>;

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// The id of an instance.
    #[param(value_type = Option<String>)]
    id: Field<InstanceId>,
    /// The name of a process.
    process: Option<String>,
    /// A version of `process`.
    #[param(value_type = Option<u32>, minimum = 1)]
    version: Field<Number<1>>,
    /// `running`, `incident`, `suspended`, `completed`, `faulted` or `terminated`.
    #[param(value_type = Option<String>)]
    status: Field<Status>,
    /// A correlation value, or one part of a composite one. It finds ended instances too.
    key: Option<String>,
    /// The last eight digits of its id, the id or correlation id of a message that it has taken, or a correlation
    /// value in any case, spacing or punctuation.
    like: Option<String>,
    /// The name or the id of an activity of `process`, at which the instance waits or has its incident.
    activity: Option<String>,
    /// The name of its incident's fault, or of the fault that ended it.
    fault: Option<String>,
    /// The id of the instance whose call started it.
    #[param(value_type = Option<String>)]
    parent: Field<InstanceId>,
    /// A variable that is set, or a field in one: `order.customer.id`.
    variable: Option<String>,
    /// A whole string, number or boolean in `variable` or, without that, in any. In text and XML, any part.
    value: Option<String>,
    /// It started at this time or later.
    #[param(value_type = Option<String>, format = DateTime)]
    started_after: Field<Timestamp>,
    #[param(value_type = Option<String>, format = DateTime)]
    started_before: Field<Timestamp>,
}

impl From<Filter> for InstanceFilter {
    fn from(filter: Filter) -> Self {
        let text = |text: Option<String>| text.filter(|text| !text.is_empty());
        Self {
            id: filled(filter.id),
            process: text(filter.process),
            version: filled(filter.version).map(|number| number.0 as u32),
            status: filled(filter.status),
            key: text(filter.key),
            like: text(filter.like),
            activity: text(filter.activity),
            fault: text(filter.fault),
            parent: filled(filter.parent),
            variable: text(filter.variable),
            value: text(filter.value),
            started_after: filled(filter.started_after),
            started_before: filled(filter.started_before),
            ..Self::default()
        }
    }
}

/// A form sends the fields that were left blank.
struct OrBlank<T>(Option<T>);

type Field<T> = Option<Text<OrBlank<T>>>;

impl<T: FromText> FromText for OrBlank<T> {
    fn from_text(text: &str) -> Result<Self, String> {
        (!text.is_empty()).then(|| T::from_text(text)).transpose().map(Self)
    }
}

fn filled<T>(field: Field<T>) -> Option<T> {
    field?.0.0
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct ValueLimit {
    /// A longer value is replaced by a string of its first bytes, and `truncated` gives its whole size.
    #[param(value_type = Option<u32>)]
    max_value_bytes: Option<Text<Number<0>>>,
}

impl ValueLimit {
    /// Gives the value's whole size, if it has cut it.
    pub fn cut(&self, value: &mut Value) -> Option<usize> {
        let (limit, bytes) = (self.max_value_bytes?.0.0, value.stored().1.clone());
        let start = bytes.get(..limit).filter(|_| bytes.len() > limit)?;
        let start = match std::str::from_utf8(start) {
            Ok(text) if !text.contains('\0') => text.to_owned(),
            // It ends within a character.
            Err(error) if error.error_len().is_none() => String::from_utf8_lossy(&start[..error.valid_up_to()]).into(),
            // Text in another encoding is worth decoding. Bytes have nothing to show.
            _ => match value.view() {
                View::Json(json) => json.get()[..json.get().floor_char_boundary(limit)].to_owned(),
                View::Bytes(_) => String::new(),
            },
        };
        *value = Value::string(start);
        Some(bytes.len())
    }
}
