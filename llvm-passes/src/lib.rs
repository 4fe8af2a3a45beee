mod api;
mod diagnostic;
mod ir;
