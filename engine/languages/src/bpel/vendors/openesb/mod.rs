//! The BPEL service engine of OpenESB, GlassFish ESB and Java CAPS.

use baton_xml::Node;

use crate::bpel::{
    compile::Hooks,
    dialect::{Dialect, folder},
};

const SUN: &str = "http://www.sun.com/wsbpel/2.0/process/executable/SUNExtension/";
const SEEBEYOND: &str = "http://bpel.seebeyond.com/";

pub struct OpenEsb;

impl Dialect for OpenEsb {
    fn name(&self) -> &'static str {
        "openesb"
    }

    fn project<'f>(&self, file: &'f str, root: &Node) -> Option<&'f str> {
        let is_module = root.is("http://www.netbeans.org/ns/project/1", "project")
            && root.member("type").is_some_and(|kind| kind.text().contains("bpel"));
        if is_module {
            folder(file).strip_suffix("nbproject/")
        } else if root.is("http://java.sun.com/xml/ns/jbi", "jbi") {
            folder(file).strip_suffix("META-INF/")
        } else {
            None
        }
    }

    fn owns(&self, namespace: &str) -> bool {
        namespace.starts_with(SUN) || namespace.starts_with(SEEBEYOND)
    }
}

impl Hooks for OpenEsb {}
