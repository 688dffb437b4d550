//! The migrations are compiled into the binary, and Cargo does not otherwise notice a new one.

fn main() {
    println!("cargo:rerun-if-changed=../../migrations");
}
