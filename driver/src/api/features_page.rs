//! Keeps `docs/features.md` equal to the tables. `UPDATE_EXPECT=1 cargo test` rewrites it.

use ash::vk;

use super::{API_VERSION, Extension, Features, Scope};

const MISSING: &str = "\
## Missing for Vulkan 1.3

- `vulkanMemoryModel` and `vulkanMemoryModelDeviceScope`: only a real chip can show when one
  core sees another's writes.

Geometry and tessellation shaders, sparse resources and `fillModeNonSolid` are optional in every
version, and are not offered.
";

/// Vulkan's spelling of a feature that `ash` writes in snake case.
fn camel_case(name: &str) -> String {
    let word = |(index, word): (usize, &str)| match word {
        "astc" | "bc" | "etc2" | "a4r4g4b4" | "a4b4g4r4" => word.to_uppercase(),
        "ldr" => "_LDR".to_owned(),
        _ if index == 0 => word.to_owned(),
        _ => word[..1].to_uppercase() + &word[1..],
    };
    name.split('_').enumerate().map(word).collect()
}

fn section(title: &str, names: impl Iterator<Item = String>) -> String {
    let mut items = Vec::from_iter(names.map(|name| format!("- `{name}`\n")));
    items.sort();
    format!("## {title}\n\n{}\n", items.concat())
}

#[test]
fn the_page_lists_what_the_driver_offers() {
    let extensions = |scope| Extension::all(scope).map(|it| it.name().to_string_lossy().into());
    let features = Features::ALL.list().into_iter().map(|(name, _)| camel_case(name));
    let page = format!(
        "# Features\n\n\
         A device reports Vulkan 1.{}. Each compressed format is offered where the chip has it, and \
         the feature\nfor its family where the chip has them all. This page is generated from \
         the tables in\n`driver/src/api`.\n\n\
         {}{}{}{MISSING}",
        vk::api_version_minor(API_VERSION),
        section("Instance extensions", extensions(Scope::Instance)),
        section("Device extensions", extensions(Scope::Device)),
        section("Features", features),
    );
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/features.md");
    expect_test::expect_file![path].assert_eq(&page);
}
