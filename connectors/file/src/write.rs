//! One write, and the ways in which it can fail.

use std::io;

use baton_connector::Call;
use baton_model::{CallId, InstanceId, Target, Value};

use crate::path::{WriteMode, parse_request};

pub struct FileWrite {
    pub instance: InstanceId,
    pub call: CallId,
    pub path: String,
    pub mode: WriteMode,
    pub body: Value,
    /// Zero until it is prepared.
    pub mark: u64,
}

impl FileWrite {
    /// A request that names no file fails, as one for a folder does.
    pub fn of(Call { request, mark, .. }: &Call) -> Self {
        let (path, mode) = match &request.target {
            Target::Connector(request) => parse_request(request),
            _ => ("", WriteMode::Create),
        };
        let (body, mark) = (request.body.clone().unwrap_or_else(Value::null), mark.unwrap_or_default());
        Self { instance: request.instance, call: request.id, path: path.to_owned(), mode, body, mark }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WriteError {
    /// Nothing of it is in the file, so it can be tried again.
    NotWritten(String),
    /// It can be seen in the file, and may not survive a loss of power. Another attempt would double it.
    Unconfirmed(String),
    /// Another program took its draft, so it has to be prepared again.
    DraftTaken,
}

impl From<io::Error> for WriteError {
    fn from(error: io::Error) -> Self {
        Self::NotWritten(error.to_string())
    }
}
