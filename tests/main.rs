//! The product through its command line and HTTP, with real processes, gRPC and Postgres. It is one target because
//! each one costs a link.

mod command_line;
mod ct;
mod deep_ct;
mod durability;
mod encoders;
mod gateway;
mod he_response;
mod http;
mod jobs;
mod reference;
mod results;
mod series;
mod six_processes;
mod slides;
mod slow;
mod study;
mod support;
mod tile_models;
