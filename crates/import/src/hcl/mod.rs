//! HCL in both generations: the second evaluated as Terraform and job files need, the first as agents read it.

mod block;
mod eval;
mod functions;
pub mod loose;
mod module;
mod template;

pub(crate) use block::Block;
pub(crate) use module::{Dialect, Instance, Module, Parsed, Shared};

/// Why a text does not parse. It never quotes the text, which may hold a secret.
#[derive(Debug)]
pub(crate) struct SyntaxError {
    pub line: usize,
    pub reason: String,
}
