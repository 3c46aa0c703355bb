//! A coding agent for git that records its intent, proves its work and gates risky merges.
//!
//! The stable interface is the `git-agent` program: its commands, exit statuses, JSON and records.
//! This library exports only its entry point.

// Without the model or the web page, what only they would use is idle.
#![cfg_attr(not(all(feature = "model", feature = "web")), allow(dead_code))]

mod agent;
mod audit;

mod cli;
mod clients;
mod clock;
mod code;
mod config;
mod error;
mod event;
mod file;
mod finding;
mod gate;
mod git;
mod github;
mod history;
mod hooks;
mod input;
mod interrupt;
mod land;
mod lang;
mod ledger;
mod lock;
mod model;
mod paths;
mod projects;
mod record;
mod report;
mod runner;
mod secrets;
mod setup;
mod signing;
mod task;
mod text;
mod verify;
#[cfg(feature = "web")]
mod web;
mod workdir;
mod workspace;
mod writer;
mod yaml;

pub use cli::main;
