//! Compiles `src/calls.c` against the machine's MPI, and links that.

fn main() {
    println!("cargo::rerun-if-changed=src/calls.c");
    #[cfg(feature = "mpi")]
    {
        println!("cargo::rerun-if-env-changed=MPICC");
        let Ok(mpi) = build_probe_mpi::probe() else {
            return println!(
                "cargo::error=no MPI was found; put its `mpicc` on PATH, or name that in MPICC"
            );
        };
        cc::Build::new().file("src/calls.c").includes(&mpi.include_paths).compile("calls");
        mpi.lib_paths.iter().for_each(|it| println!("cargo::rustc-link-search={}", it.display()));
        mpi.libs.iter().for_each(|it| println!("cargo::rustc-link-lib={it}"));
    }
}
