//! Tests of the real binary, with guests built from source. `cargo xtask test` builds those first.

mod support;

mod access;
mod admin;
mod authoring;
mod bindings;
mod cards;
mod chaos;
mod commands;
mod delegation;
mod durability;
mod egress;
mod examples;
mod field_reports;
mod files;
mod folder;
mod hostile;
mod hosts;
mod imports;
mod languages;
mod lifecycle;
mod lifecycle_property;
mod old_dialect;
mod push;
mod quotas;
mod real_clients;
mod requests;
mod resume;
mod rooms;
mod secrets;
mod services;
mod shipping;
mod tenants;
mod timelines;
mod tls;
