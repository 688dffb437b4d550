//! An `mllp://` listener's connection: each message is committed, and then acknowledged as its header asks.
//!
//! A repeat is known by all of its content but its time. So one that only reuses a control id is a new message.

use baton_connector::Stored;
use baton_core::{Hasher, clock};
use baton_model::{
    MessageId, Outgoing, Property, Response, Timestamp, Value,
    hl7::{self, Code, Message},
};
use bytes::Bytes;
use uuid::Uuid;

use super::session::{Close, Frame, Session, is_temporary};
use crate::hl7::{Prepared, prepare, text_of};

/// What selectors and processes can see without reading the body.
const PROPERTIES: [(&str, &str); 5] = [
    ("sendingApplication", "MSH-3.1"),
    ("sendingFacility", "MSH-4.1"),
    ("messageType", "MSH-9.1"),
    ("triggerEvent", "MSH-9.2"),
    ("controlId", "MSH-10"),
];
/// It is kept while the message waits, and is copied into properties.
const LONGEST_HEADER: usize = 8 << 10;

/// The accept acknowledgement and the application's, for a message that cannot be read and for one that is refused.
const REJECT: [Code; 2] = [Code::CommitReject, Code::ApplicationReject];
const ERROR: [Code; 2] = [Code::CommitError, Code::ApplicationError];

struct Incoming {
    message: Outgoing,
    header: String,
    /// Or why it cannot be taken.
    key: Result<String, String>,
}

pub async fn serve(session: &mut Session<'_>) -> Result<(), Close> {
    loop {
        let Frame { bytes, share, flaw, is_last } = session.next().await?;
        let Incoming { message, header, key } = read(session, bytes, flaw);
        let header = Message::header(&header).unwrap_or_else(|_| Message::new(""));
        let awaits_answer = header.requested().on_success();
        match key {
            // Its sender sends it again, unless a rejection tells it not to.
            Err(cause) if is_last && awaits_answer => return Err(session.close(&cause)),
            Err(cause) => {
                drop(share);
                refuse(session, &header, message, REJECT, &cause).await?;
            }
            Ok(key) => {
                let mut messages = [message];
                let stored = session.commit(&mut messages, &key, share, awaits_answer).await;
                let [message] = messages;
                match stored {
                    Ok(stored) => {
                        drop(message);
                        acknowledge(session, &header, stored).await?;
                    }
                    // Every sender repeats a message that got no answer, and not every one repeats after an AR.
                    Err(error) if is_temporary(&error) && awaits_answer => return Err(session.close(&error.detail)),
                    Err(error) if is_temporary(&error) => session.set_aside(message, &error.detail).await?,
                    Err(error) => refuse(session, &header, message, ERROR, &error.detail).await?,
                }
            }
        }
        if is_last {
            return Err(Close);
        }
    }
}

fn read(session: &Session<'_>, bytes: Bytes, flaw: Option<String>) -> Incoming {
    let whole = || {
        let body = session.rules.dialect.hl7_body(bytes.clone())?;
        let text = String::from_utf8_lossy(body.text().map_err(|error| error.0.clone())?);
        let parsed = Message::parse(&text).map_err(|error| error.0)?;
        let header = parsed.segments().next().filter(|header| header.len() <= LONGEST_HEADER);
        let header = header.ok_or_else(|| format!("expected an MSH segment of at most {LONGEST_HEADER} bytes"))?;
        let mut message = session.message(body.clone());
        let property = |(name, path): (&str, &str)| Some((name.to_owned(), Property::String(parsed.get(path)?)));
        message.fields.properties.extend(PROPERTIES.into_iter().filter_map(property));
        Ok(Incoming { message, header: header.to_owned(), key: Ok(key_of(&parsed)) })
    };
    flaw.map_or_else(whole, Err).unwrap_or_else(|cause: String| {
        let header = String::from_utf8_lossy(&bytes[..bytes.len().min(LONGEST_HEADER)]).into_owned();
        Incoming { message: session.unreadable(bytes.clone()), header, key: Err(cause) }
    })
}

/// Without a control id, the same content may be a second event.
fn key_of(message: &Message<'_>) -> String {
    if message.control_id().trim().is_empty() {
        return Uuid::new_v4().to_string();
    }
    let mut hasher = Hasher::default();
    message.identity().for_each(|part| hasher.add(part));
    hasher.finish().0.to_string()
}

async fn acknowledge(session: &mut Session<'_>, header: &Message<'_>, stored: Stored) -> Result<(), Close> {
    let (requested, at) = (header.requested(), time_of(stored.id));
    let (is_confirmed, wanted) = (requested.accept.on_success, requested.application);
    if is_confirmed {
        send(session, acknowledgement(session, header, Code::CommitAccept, "", at)).await?;
    }
    if !stored.is_reply_due {
        // No application has seen the message, so Baton speaks for one only to a sender that would hear nothing else.
        if wanted.on_success && !is_confirmed {
            send(session, acknowledgement(session, header, Code::ApplicationAccept, "", at)).await?;
        }
    } else if wanted.on_success || wanted.on_error {
        let late = "the process has not replied in time";
        match session.reply(stored).await.map(|reply| answer_from(session, header, &reply, at)) {
            Some(Ok(answer)) if !(if answer.is_negative { wanted.on_error } else { wanted.on_success }) => {}
            Some(answer) => send(session, answer).await?,
            // The repeat gets the reply.
            None if wanted.on_success && !is_confirmed => return Err(session.close(late)),
            None => session.report(late),
        }
    }
    Ok(())
}

/// A reply that is an HL7 message goes as it is, and any other stands for AA or, if it is a fault, for AE.
fn answer_from(
    session: &Session<'_>,
    header: &Message<'_>,
    reply: &Response,
    at: Timestamp,
) -> Result<Prepared, String> {
    let dialect = &session.rules.dialect;
    let is_hl7 = |body: &&Value| text_of(body, dialect).is_ok_and(|text| text.trim_start().starts_with("MSH"));
    let (code, text) = match (reply.body.as_ref().filter(is_hl7), &reply.fault) {
        (Some(body), _) => match prepare(body, Some(header.control_id()), dialect) {
            Ok(answer) => return Ok(answer),
            Err(cause) => (Code::ApplicationError, format!("the process's reply cannot be sent: {cause}")),
        },
        (None, Some(fault)) => (Code::ApplicationError, fault.message.clone()),
        (None, None) if reply.status >= 400 => (Code::ApplicationError, format!("status {}", reply.status)),
        (None, None) => (Code::ApplicationAccept, String::new()),
    };
    acknowledgement(session, header, code, &text, at)
}

async fn refuse(
    session: &mut Session<'_>,
    header: &Message<'_>,
    message: Outgoing,
    [accept, application]: [Code; 2],
    cause: &str,
) -> Result<(), Close> {
    let code = match header.requested() {
        requested if requested.accept.on_error => accept,
        requested if requested.application.on_error => application,
        _ => return session.set_aside(message, cause).await,
    };
    drop(message);
    session.report(&format!("a message was answered with {}, since {cause}", code.as_str()));
    send(session, acknowledgement(session, header, code, cause, clock::now())).await
}

/// When the message was first stored, so that a repeat gets the very same acknowledgement.
fn time_of(id: MessageId) -> Timestamp {
    Timestamp::from_millis(id.0.get_timestamp().map_or(0, |time| time.to_unix().0 as i64 * 1000))
}

fn acknowledgement(
    session: &Session<'_>,
    header: &Message<'_>,
    code: Code,
    text: &str,
    at: Timestamp,
) -> Result<Prepared, String> {
    let (dialect, answer) = (&session.rules.dialect, header.acknowledgement(code, text, &hl7::time(at)).to_string());
    // The sender must hear the verdict, even if its charset lacks some of the words.
    prepare(&Value::string(&answer), None, dialect)
        .or_else(|_| prepare(&Value::string(answer.replace(|it: char| !it.is_ascii(), "?")), None, dialect))
}

async fn send(session: &mut Session<'_>, answer: Result<Prepared, String>) -> Result<(), Close> {
    let answer = answer.map_err(|cause| session.close(&format!("its acknowledgement cannot be sent: {cause}")))?;
    session.answer(&answer.frame).await
}
