//! The runners that are known, one to a file. A runner's scripts lie beside its file.

mod ava;
mod cargo;
mod go;
mod jest;
mod junit;
mod minitest;
mod mocha;
mod nextest;
mod node_test;
mod phpunit;
mod printed;
mod pytest;
mod rspec;
mod unittest;
mod vitest;

use super::Runner;

/// Every runner, in the order in which they are asked.
pub(super) static ALL: &[&dyn Runner] = &[
    &pytest::Pytest,
    &unittest::Unittest,
    &jest::Jest,
    &vitest::Vitest,
    &mocha::Mocha,
    &ava::Ava,
    &node_test::NodeTest,
    &cargo::Cargo,
    &nextest::Nextest,
    &go::Go,
    &rspec::Rspec,
    &minitest::Minitest,
    &phpunit::PhpUnit,
    // This one is last, because it is read only if no other runner has named a test.
    &junit::JunitXml,
];
