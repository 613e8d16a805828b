//! Runs the Rust examples in the manual.

#[cfg(doctest)]
#[doc = include_str!("../../docs/fake-nomad.md")]
struct FakeNomad;

#[cfg(doctest)]
#[doc = include_str!("../../docs/azure-and-hcp.md")]
struct AzureAndHcp;
