//! The program as people use it, through real git.

mod agents;
mod backports;
mod bad_input;
mod checks;
mod committed;
mod confinement;
mod crashes;
mod gate;
mod github;
mod help;
mod history;
mod hook_managers;
mod hooks_merge;
mod hooks_push;
mod house_rules;
mod inbox;
mod insights;
mod left_out;
mod merge;
#[cfg(feature = "model")]
mod mock_model;
#[cfg(feature = "model")]
mod model_server;
#[cfg(feature = "model")]
mod model_tools;
mod other_hosts;
mod packages;
mod projects;
mod proof;
#[cfg(feature = "model")]
mod providers;
mod queue;
#[cfg(feature = "model")]
mod real_model;
mod records;
mod repositories;
mod review;
mod risk;
mod routes;
mod runners;
mod sandbox;
mod screens;
mod secrets;
#[cfg(all(feature = "model", feature = "web"))]
mod serve;
mod setup;
mod several_projects;
mod stacks;
mod stats;
mod tampering;
mod targets;
mod task;
mod teams;
mod terminal;
mod tutorial;
mod users_files;
mod verdicts;
mod verify;
mod waivers;
mod weakening;
mod what_runs;
mod writers;
