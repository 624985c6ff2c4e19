//! Agents written in WebAssembly text, for what no compiler would produce.

use wit_component::{ComponentEncoder, StringEncoding};

/// Each field is WebAssembly text.
#[derive(Default)]
pub struct Wat<'a> {
    pub description: Option<&'a str>,
    /// Further fields of the module.
    pub fields: &'a str,
    pub in_describe: &'a str,
    pub in_handle: &'a str,
}

impl Wat<'_> {
    pub fn core_module(&self) -> Vec<u8> {
        let Self { fields, in_describe, in_handle, .. } = self;
        let description = self.description.unwrap_or(r#"{"description": "Written by hand."}"#);
        let (length, description) = (description.len(), description.replace('"', "\\\""));
        wat::parse_str(format!(
            r#"(module
                (memory $main (export "memory") 1)
                (data (i32.const 1024) "{description}")
                {fields}
                (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32) (i32.const 32768))
                (func (export "agentyard:agent/handler@0.1.0#describe") (result i32)
                    {in_describe}
                    (i32.store (i32.const 0) (i32.const 1024))
                    (i32.store (i32.const 4) (i32.const {length}))
                    (i32.const 0))
                (func (export "agentyard:agent/handler@0.1.0#handle") (param i32 i32 i32 i32 i32 i32 i32 i32) (result i32)
                    {in_handle}
                    ;; An outcome of zeros, but for its ending: completed.
                    (i32.store8 (i32.const 64) (i32.const 1))
                    (i32.const 64)))"#
        ))
        .unwrap()
    }

    pub fn component(&self) -> Vec<u8> {
        let mut wit = wit_bindgen_core::wit_parser::Resolve::default();
        let (package, _) = wit.push_dir(super::repository().join("wit")).unwrap();
        let world = wit.select_world(&[package], Some("agent")).unwrap();
        let mut module = self.core_module();
        wit_component::embed_component_metadata(&mut module, &wit, world, StringEncoding::UTF8).unwrap();
        ComponentEncoder::default().module(&module).unwrap().encode().unwrap()
    }
}

/// A small agent that differs from others by its description.
pub fn described(description: &str) -> Vec<u8> {
    Wat { description: Some(description), ..Wat::default() }.component()
}
