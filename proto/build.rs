fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=immunofuse");
    // protox compiles the files, so that building needs no system protoc. Ordered maps encode the same every time.
    let descriptors = protox::compile(["immunofuse/v1/fusion.proto"], ["."])?;
    Ok(tonic_prost_build::configure().btree_map(".").compile_fds(descriptors)?)
}
