//! Keeps `docs/features.md` equal to the tables. `UPDATE_EXPECT=1 cargo test` rewrites it.

use ash::vk;

use super::{Features, Maturity, Scope};

const MISSING: &str = "\
## Missing for Vulkan 1.3

- `vulkanMemoryModel` and `vulkanMemoryModelDeviceScope`: only a real chip can show when one
  core sees another's writes.
- The formats of `VK_EXT_4444_formats`, which are optional.

Geometry and tessellation shaders, sparse resources, timestamps and `fillModeNonSolid` are optional
in every version, and are not offered.
";

/// Vulkan's spelling of a feature that `ash` writes in snake case.
fn camel_case(name: &str) -> String {
    let word = |(index, word): (usize, &str)| match word {
        "astc" | "bc" | "etc2" => word.to_uppercase(),
        "ldr" => "_LDR".to_owned(),
        _ if index == 0 => word.to_owned(),
        _ => word[..1].to_uppercase() + &word[1..],
    };
    name.split('_').enumerate().map(word).collect()
}

fn extensions(offer: Maturity, scope: Scope) -> Vec<String> {
    let mut names =
        Vec::from_iter(offer.extensions(scope).map(|it| it.name().to_string_lossy().into_owned()));
    names.sort();
    names
}

fn features(offer: Maturity) -> Vec<String> {
    let list = Features::supported(offer).list().into_iter();
    let mut names = Vec::from_iter(list.filter(|&(_, on)| on).map(|(name, _)| camel_case(name)));
    names.sort();
    names
}

fn table(title: &str, names: impl Fn(Maturity) -> Vec<String>) -> String {
    let stable = names(Maturity::Stable);
    let row = |name: &String| {
        format!("| `{name}` | {} |\n", if stable.contains(name) { "always" } else { "preview" })
    };
    let rows: String = names(Maturity::Preview).iter().map(row).collect();
    format!("## {title}\n\n| Name | Offered |\n|---|---|\n{rows}\n")
}

#[test]
fn the_page_lists_what_the_driver_offers() {
    let [stable, preview] =
        [Maturity::Stable, Maturity::Preview].map(|it| vk::api_version_minor(it.api_version()));
    let page = format!(
        "# Features\n\n\
         A device reports Vulkan 1.{stable}. With `EMBLA_DEBUG=preview` it reports 1.{preview} and adds what is \
         marked\n\"preview\": written, but not yet confirmed by the [conformance suite](conformance.md). \
         Each family of\ncompressed textures is offered only where the chip has all of it. \
         This page is generated from\nthe tables in `driver/src/api`.\n\n{}{}{}{MISSING}",
        table("Instance extensions", |offer| extensions(offer, Scope::Instance)),
        table("Device extensions", |offer| extensions(offer, Scope::Device)),
        table("Features", features),
    );
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/features.md");
    expect_test::expect_file![path].assert_eq(&page);
}
