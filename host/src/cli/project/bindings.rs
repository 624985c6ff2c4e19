//! For Go and C, whose compilers know nothing of components: generates their bindings, and wraps their output.

use std::path::Path;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_bindgen_core::WorldGenerator;
use wit_bindgen_core::wit_parser::{Resolve, WorldId};
use wit_component::{ComponentEncoder, StringEncoding};

use super::files::{Files, WIT};

fn world() -> anyhow::Result<(Resolve, WorldId)> {
    // Each file repeats the package's name, which one text may state only once.
    let texts = WIT.files().filter_map(|file| file.contents_utf8()?.split_once('\n'));
    let (packages, bodies): (Vec<_>, String) = texts.unzip();
    let mut resolve = Resolve::default();
    let package = resolve.push_str("agent.wit", &format!("{}\n{bodies}", packages[0]))?;
    let world = resolve.select_world(&[package], Some("agent"))?;
    Ok((resolve, world))
}

fn generate(mut generator: Box<dyn WorldGenerator>, into: &str) -> anyhow::Result<Files> {
    let ((mut resolve, world), mut files) = (world()?, wit_bindgen_core::Files::default());
    generator.generate(&mut resolve, world, &mut files)?;
    Ok(files.iter().map(|(name, bytes)| (Path::new(into).join(name), bytes.into())).collect())
}

pub fn go(into: &str) -> anyhow::Result<Files> {
    let options = wit_bindgen_go::Opts { pkg_name: Some("agentyard/bindings".into()), ..Default::default() };
    generate(options.build(), into)
}

pub fn c(into: &str) -> anyhow::Result<Files> {
    let options =
        wit_bindgen_c::Opts { rename_world: Some("bindings".into()), no_object_file: true, ..Default::default() };
    generate(options.build(), into)
}

/// Turns a WASI preview 1 reactor into a component of the agent world.
pub fn wrap(core: &Path, output: &Path) -> anyhow::Result<()> {
    let ((resolve, world), mut module) = (world()?, std::fs::read(core)?);
    wit_component::embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8)?;
    let mut encoder = ComponentEncoder::default();
    encoder
        .validate(true)
        .module(&module)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)?;
    Ok(std::fs::write(output, encoder.encode()?)?)
}
