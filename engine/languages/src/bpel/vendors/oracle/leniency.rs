//! The rules of the standard that Oracle's engine did not enforce, where the meaning of the process is still plain.

use baton_model::{
    diagnostic::Severity,
    wsdl::{DataType, Definitions, PropertyAlias},
};

#[rustfmt::skip]
const UNENFORCED: [&str; 20] = [
    // Of files: unused operations, imports that misdescribe their file, and repeats, of which the first counts.
    "SA00001", "SA00002", "SA00011", "SA00012", "SA00013", "SA00014", "SA00022",
    // Of declarations and attributes that have no effect.
    "SA00005", "SA00016", "SA00017", "SA00046", "SA00078", "SA00079", "SA00080", "SA00083", "SA00092", "SA00093",
    // A message that no variable keeps, start activities that share no set, and a first value that reads the clock.
    "SA00047", "SA00057", "SA00026",
];

pub fn severity(code: &str) -> Severity {
    if UNENFORCED.contains(&code) { Severity::Warning } else { Severity::Error }
}

/// JDeveloper writes an alias for an element, and means every message that has the element as a part.
pub fn amend(definitions: &mut Definitions) {
    let mut implied = Vec::new();
    for alias in definitions.aliases.iter().filter(|alias| !matches!(alias.subject, None | Some(DataType::Message(_))))
    {
        for message in definitions.messages.values() {
            let subject = DataType::Message(message.name.clone());
            let is_new = alias.property.as_ref().is_some_and(|name| definitions.alias(name, &subject).is_none());
            if let Some(part) = message.parts.iter().find(|part| is_new && part.content == alias.subject) {
                implied.push(PropertyAlias {
                    property: alias.property.clone(),
                    subject: Some(subject),
                    part: Some(part.name.clone()),
                    query: alias.query.clone(),
                    origin: alias.origin.clone(),
                });
            }
        }
    }
    for alias in implied {
        if alias.property.iter().zip(&alias.subject).all(|(name, subject)| definitions.alias(name, subject).is_none()) {
            definitions.add_alias(alias);
        }
    }
}
