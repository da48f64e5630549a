fn main() {
    // sqlx embeds the migrations, and Cargo would not notice a new one.
    println!("cargo::rerun-if-changed=../migrations");
}
