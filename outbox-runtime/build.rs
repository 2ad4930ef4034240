//! Lets `cargo outbox` turn on its hidden feature in a workspace that has this crate only through another.

fn main() {
    println!("cargo::rerun-if-env-changed=OUTBOX_EXPORT");
    if std::env::var_os("OUTBOX_EXPORT").is_some() {
        println!("cargo::rustc-cfg=feature=\"__export\"");
    }
}
