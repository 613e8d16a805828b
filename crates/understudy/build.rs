fn main() {
    // The built-in scenarios are embedded, and cargo would not notice a new one.
    println!("cargo::rerun-if-changed=scenarios");
}
