//! Compiles XQuery from the files of a deployment and its libraries, for both languages.

mod prolog;

use std::{collections::BTreeSet, sync::Arc};

use baton_model::bundle::Bundle;
use baton_xml::{
    SourceError,
    xquery::{Import, ImportKind, Options, QueryError, Source, XQuery},
};

pub struct Loader<'a> {
    bundle: &'a Bundle,
    /// The files that it has read, which a stored version must keep.
    pub read: BTreeSet<Arc<str>>,
}

impl<'a> Loader<'a> {
    pub fn new(bundle: &'a Bundle) -> Self {
        Self { bundle, read: BTreeSet::new() }
    }

    /// The query in the file that has this path in the bundle.
    pub fn file(&mut self, path: &str) -> Result<XQuery, SourceError> {
        let source = self.source(path, ImportKind::Module)?;
        Ok(self.compile(&source, &Options::default())?)
    }

    /// Checks a file that may be a query or a library module.
    pub fn check(&mut self, path: &str) -> Result<(), SourceError> {
        let source = self.source(path, ImportKind::Module)?;
        let Some(namespace) = prolog::module_namespace(&source.text) else {
            return self.compile(&source, &Options::default()).map(drop).map_err(Into::into);
        };
        let importer = Source::new(format!("{path}#"), format!("import module {namespace}; ()"));
        let checked = self.compile_with(&importer, Some(&source), &Options::default());
        let file = |error: &QueryError| if error.file == importer.file { path.into() } else { error.file.clone() };
        checked.map(drop).map_err(|error| QueryError { file: file(&error), ..error }.into())
    }

    /// Its imports are relative to its `file`.
    pub fn compile(&mut self, main: &Source, options: &Options) -> Result<XQuery, QueryError> {
        self.compile_with(main, None, options)
    }

    /// `module` is what the main module imports, whatever that says.
    fn compile_with(
        &mut self,
        main: &Source,
        module: Option<&Source>,
        options: &Options,
    ) -> Result<XQuery, QueryError> {
        let (bundle, mut unreadable, mut lacking) = (self.bundle, None, None);
        let compiled = XQuery::compile(main, options, &mut |import: &Import<'_>| {
            if let Some(module) = module.filter(|_| import.from == &*main.file) {
                return vec![module.clone()];
            }
            let located = import.locations.iter().filter_map(|location| bundle.resolve(import.from, location));
            let mut paths = Vec::from_iter(located.map(|(path, _)| path));
            if paths.is_empty() {
                paths.extend(bundle.resolve_namespace(import.from, import.namespace).first());
                lacking = import.locations.iter().find_map(|it| bundle.lacking_in_library(import.from, it));
            }
            let sources = paths.into_iter().map(|path| self.source(path, import.kind));
            sources.filter_map(|source| source.map_err(|error| unreadable = Some(error)).ok()).collect()
        });
        match (compiled, unreadable, lacking) {
            (_, Some(SourceError { file, position, message }), _) => {
                Err(QueryError { file, position, code: None, message })
            }
            (Err(error), _, Some(cause)) if error.code.as_ref().is_some_and(|code| &*code.local == "XQST0059") => {
                Err(QueryError { message: format!("{} ({cause})", error.message), ..error })
            }
            (compiled, ..) => compiled,
        }
    }

    fn source(&mut self, path: &str, kind: ImportKind) -> Result<Source, SourceError> {
        let content = self.bundle.get(path).map_or(&[][..], |content| content);
        self.read.insert(path.into());
        let is_query = kind == ImportKind::Module;
        let head = String::from_utf8_lossy(content);
        let text = baton_xml::decode(content, prolog::encoding(&head).filter(|_| is_query));
        text.map(|text| Source::new(path, text)).map_err(|error| {
            let declaration =
                if is_query { "`xquery version \"1.0\" encoding \"...\";`" } else { "the XML declaration" };
            let message = error.message.replace("the XML declaration", declaration);
            SourceError { file: path.into(), position: error.position, message }
        })
    }
}
