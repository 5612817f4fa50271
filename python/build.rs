//! On macOS, lets a plain `cargo build` leave Python's symbols to the interpreter, as maturin does.

fn main() {
    pyo3_build_config::add_extension_module_link_args();
}
