//! The query string. A handler takes from it one struct after another, and what none of them names is an error.

use std::borrow::Cow;

use axum::{
    extract::{FromRequestParts, Request},
    http::request::Parts,
};
use percent_encoding::percent_decode_str;
use serde::{
    Deserializer,
    de::{DeserializeOwned, Error as _, Visitor, value::MapDeserializer},
    forward_to_deserialize_any,
};
use serde_json::{Error, Value};

use crate::http::problem::{Problem, Result, excerpt, unknown};

const PROPERTY: &str = "property.";

pub struct Query {
    pairs: Vec<(String, String)>,
    /// The names asked for so far, which an error offers.
    known: Vec<&'static str>,
}

impl Query {
    pub fn parse(query: Option<&str>) -> Result<Self> {
        let pairs = query.unwrap_or_default().split('&').filter(|pair| !pair.is_empty()).map(|pair| {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            Ok((decode(name)?, decode(value)?))
        });
        Ok(Self { pairs: pairs.collect::<Result<_>>()?, known: Vec::new() })
    }

    /// Takes the parameters that the fields of `T` name.
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<T> {
        serde_path_to_error::deserialize(self).map_err(|error| {
            Problem::bad_request(match error.path().iter().next() {
                Some(name) => format!("for the query parameter `{name}`, {}", error.inner()),
                None => format!("expected each query parameter once, found a {}", error.inner()),
            })
        })
    }

    /// Takes each `property.NAME`, and gives its name and value.
    pub fn take_properties(&mut self) -> impl Iterator<Item = (String, String)> {
        self.known.push("property.NAME");
        let properties = self.pairs.extract_if(.., |(name, _)| name.starts_with(PROPERTY));
        properties.map(|(mut name, value)| (name.split_off(PROPERTY.len()), value))
    }

    /// Like [`Self::take`], and refuses whatever is then left.
    pub fn last<T: DeserializeOwned>(mut self) -> Result<T> {
        let taken = self.take()?;
        self.finish().map(|()| taken)
    }

    pub fn finish(self) -> Result<()> {
        match self.pairs.first() {
            Some((name, _)) => Err(Problem::bad_request(unknown("query parameter", name, &self.known))),
            None => Ok(()),
        }
    }

    pub fn into_rest(self) -> Vec<(String, String)> {
        self.pairs
    }
}

fn decode(text: &str) -> Result<String> {
    percent_decode_str(&text.replace('+', " ")).decode_utf8().map(Cow::into_owned).map_err(|_| {
        Problem::bad_request(format!("expected a query of percent-encoded UTF-8, found {:?}", excerpt(text)))
    })
}

impl<S: Sync> FromRequestParts<S> for Query {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        Self::parse(parts.uri.query())
    }
}

/// Stands before each route that declares no query parameters.
pub async fn refuse_query(request: Request) -> Result<Request> {
    Query::parse(request.uri().query())?.finish().map(|()| request)
}

impl<'de> Deserializer<'de> for &mut Query {
    type Error = Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.known.extend(fields);
        let taken = self.pairs.extract_if(.., |(name, _)| fields.contains(&name.as_str()));
        // Unlike serde's own string, JSON's can fill an `Option`.
        visitor.visit_map(MapDeserializer::new(taken.map(|(name, value)| (name, Value::String(value)))))
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(Error::custom("a query is read into a struct"))
    }

    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
