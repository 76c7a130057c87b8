//! podsmith with no cluster: the chain, the command line, the server's HTTP, and the docs.

mod chain;
mod check;
mod config_files;
mod docs;
mod gate;
mod http;
mod large;
mod limits;
mod meshes;
mod mutate;
mod plugin_guide;
mod properties;
mod reference;
mod replies;
mod serve;
mod slips;
mod support;
