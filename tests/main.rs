//! Tests of the real binary, with guests built from source. `cargo xtask test` builds those first.

mod support;

mod access;
mod authoring;
mod bindings;
mod cards;
mod commands;
mod durability;
mod egress;
mod field_reports;
mod files;
mod folder;
mod hostile;
mod imports;
mod languages;
mod lifecycle;
mod lifecycle_property;
mod old_dialect;
mod push;
mod real_clients;
mod requests;
mod rooms;
mod secrets;
mod tls;
