//! Compiles the shim, so that the one installed binary carries it.

use std::env::var;
use std::process::Command;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=shim");
    if var("CARGO_CFG_TARGET_OS")? != "linux" {
        return Ok(());
    }
    let mut rustc = Command::new(var("RUSTC")?);
    rustc.args(["shim/lib.rs", "--edition=2024", "--crate-type=cdylib", "--crate-name=doorbell_shim"]);
    rustc.args(["-Copt-level=s", "-Cpanic=abort", "-Cstrip=symbols", "--target", &var("TARGET")?]);
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    if rustc.args(["--out-dir", &var("OUT_DIR")?]).status()?.success() {
        Ok(())
    } else {
        Err("the shim did not compile".into())
    }
}
