//! `serve`, `service` and `models`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, Subcommand, ValueEnum};
use immunofuse_domain::Service;
use immunofuse_fusion::Bundle;
use immunofuse_fusion::registry::Registry;
use immunofuse_fusion::slides::TileModel;
use immunofuse_gateway::{Config, Gateway};
use immunofuse_runtime::{Store, features, shutdown_on_signal, start_logging};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use crate::{example, output};

#[derive(Args)]
pub struct DataDir {
    /// Holds the file store, and Postgres too unless DATABASE_URL is set
    #[arg(long, value_name = "DIR", env = "IMMUNOFUSE_DATA_DIR", default_value = "immunofuse-data")]
    data_dir: PathBuf,
}

#[derive(Args)]
pub struct Options {
    /// [default: 127.0.0.1:8080 for the gateway; ports 50050 to 50054 for the others, in the order listed]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    #[command(flatten)]
    folder: DataDir,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Name {
    Gateway,
    Fusion,
    Radiology,
    Pathology,
    Genomics,
    LabSeries,
}

#[derive(Subcommand)]
pub enum Models {
    /// Copy a trained model or tile model into the store. A running server offers it at once
    Add {
        dir: PathBuf,
        /// What clients will call it [default: the folder's name]
        #[arg(long)]
        name: Option<String>,
        #[command(flatten)]
        folder: DataDir,
    },
    /// Print every model's card as JSON
    List(DataDir),
}

const GATEWAY_ADDRESS: &str = "127.0.0.1:8080";
const FUSION_ADDRESS: &str = "127.0.0.1:50050";

fn default_address(service: Service) -> String {
    format!("127.0.0.1:{}", 50051 + service as u16)
}

/// An empty variable counts as unset, as Compose files often leave one.
fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn url_of(service: &str, default: &str) -> String {
    variable(&format!("IMMUNOFUSE_{}_URL", service.to_uppercase().replace('-', "_")))
        .unwrap_or_else(|| default.to_owned())
}

/// The listener and its URL.
async fn bind(address: &str) -> anyhow::Result<(TcpListener, String)> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another --listen"))?;
    let url = format!("http://{}", listener.local_addr()?);
    Ok((listener, url))
}

pub fn block_on(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    start_logging();
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command);
    // An extraction that outlasted the grace period is abandoned; its job will run again.
    runtime.shutdown_timeout(Duration::from_millis(100));
    result
}

async fn run_gateway(
    options: &Options,
    fusion_url: String,
    shutdown: CancellationToken,
    show_example: bool,
) -> anyhow::Result<()> {
    let (listener, url) = bind(options.listen.as_deref().unwrap_or(GATEWAY_ADDRESS)).await?;
    let data_dir = &options.folder.data_dir;
    let request = show_example.then(|| example::request(data_dir, &url)).transpose()?;
    let config = Config {
        data_dir: data_dir.clone(),
        database_url: variable("DATABASE_URL"),
        postgres_bin: variable("IMMUNOFUSE_POSTGRES_BIN").map(Into::into),
        admin_key: variable("IMMUNOFUSE_ADMIN_KEY"),
        fusion_url,
    };
    let started = shutdown.run_until_cancelled(Gateway::start(config, shutdown.clone())).await;
    let Some(gateway) = started.transpose()? else { return Ok(()) };
    let mut banner =
        format!("immunofuse is listening on {url}, with its data in {}\n", std::path::absolute(data_dir)?.display());
    if let Some(key) = &gateway.new_admin_key {
        banner += &format!("\nThis is the admin API key. It is shown only this once:\n\n    {key}\n");
    }
    if let Some(request) = request {
        let key = gateway.new_admin_key.as_deref().unwrap_or("${IMMUNOFUSE_ADMIN_KEY:-$KEY}");
        let hint = if gateway.new_admin_key.is_some() { "" } else { ", with your key in IMMUNOFUSE_ADMIN_KEY" };
        banner +=
            &format!("\nTo score a synthetic patient, paste this into another terminal{hint}:\n\nKEY={key}\n{request}");
    }
    println!("{banner}");
    gateway.run(listener).await
}

pub async fn everything(options: Options) -> anyhow::Result<()> {
    let (store, shutdown) = (Store::open(&options.folder.data_dir)?, shutdown_on_signal()?);
    let (mut services, mut urls, gateway_stopped) = (JoinSet::new(), BTreeMap::new(), CancellationToken::new());
    for service in Service::ALL {
        let (listener, url) = bind("127.0.0.1:0").await?;
        urls.insert(service, url);
        services.spawn(features::serve(
            listener,
            service,
            crate::extractor(service),
            store.clone(),
            gateway_stopped.clone(),
        ));
    }
    let (listener, fusion_url) = bind("127.0.0.1:0").await?;
    services.spawn(immunofuse_fusion::service::serve(
        listener,
        move |service| urls[&service].clone(),
        store,
        gateway_stopped.clone(),
    ));
    // The gateway stops first, so that predictions in progress can finish.
    run_gateway(&options, fusion_url, shutdown, true).await?;
    gateway_stopped.cancel();
    Ok(services.join_all().await.into_iter().collect::<Result<(), _>>()?)
}

pub async fn one(name: Name, options: Options) -> anyhow::Result<()> {
    let shutdown = shutdown_on_signal()?;
    let service = match name {
        Name::Gateway => return run_gateway(&options, url_of("fusion", FUSION_ADDRESS), shutdown, false).await,
        Name::Fusion => None,
        Name::Radiology => Some(Service::Radiology),
        Name::Pathology => Some(Service::Pathology),
        Name::Genomics => Some(Service::Genomics),
        Name::LabSeries => Some(Service::LabSeries),
    };
    let address = options.listen.unwrap_or_else(|| service.map_or(FUSION_ADDRESS.to_owned(), default_address));
    let (store, (listener, url)) = (Store::open(&options.folder.data_dir)?, bind(&address).await?);
    println!("{} is listening on {url}", service.map_or("fusion", Service::name));
    match service {
        Some(service) => features::serve(listener, service, crate::extractor(service), store, shutdown).await?,
        None => {
            let url_of = |service: Service| url_of(service.name(), &default_address(service));
            immunofuse_fusion::service::serve(listener, url_of, store, shutdown).await?;
        }
    }
    Ok(())
}

pub async fn models(command: Models) -> anyhow::Result<()> {
    match command {
        Models::Add { dir, name, folder } => {
            let name = name.unwrap_or_else(|| dir.file_name().unwrap_or_default().to_string_lossy().into_owned());
            let (registry, place) = (|| Store::open(&folder.data_dir).map(Registry::new), folder.data_dir.display());
            if dir.join(TileModel::MANIFEST_FILE).exists() {
                let model = TileModel::read(&dir)?;
                registry()?.add_tile_model(&name, &model).await?;
                println!("added the tile model {name} to {place}");
            } else {
                let bundle = Bundle::read(&dir)?;
                registry()?.add(&name, &bundle).await?;
                println!("added {name}, version {}, to {place}", bundle.version());
            }
        }
        Models::List(folder) => output::print_json(&Registry::new(Store::open(&folder.data_dir)?).cards().await?)?,
    }
    Ok(())
}
