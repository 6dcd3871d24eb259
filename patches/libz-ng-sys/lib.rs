//! Pingora turns on flate2's `zlib-ng`, whose build needs cmake. Waypost compresses nothing, so
//! stock zlib, which needs only a C compiler, stands in for it.

pub use libz_sys::*;
