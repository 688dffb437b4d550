//! The parts of the grammar that XQuery adds to XPath's, as further methods of its parser.

mod choices;
mod computed;
mod declarations;
mod direct;
mod flwor;
mod prolog;
