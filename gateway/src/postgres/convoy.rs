//! One statement for all the requests that are waiting to run it. Starting a statement and committing it cost Postgres
//! more than a small row does. A request that comes alone goes at once.

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{PgPool, Postgres, Row};
use tokio::sync::{mpsc, oneshot};

const MOST_AT_ONCE: usize = 64;
/// After this the next convoy leaves, so that one that waits on a lock holds up no other.
const HEAD_START: Duration = Duration::from_millis(20);

pub type Statement = Query<'static, Postgres, PgArguments>;
type Outcome = Result<Option<PgRow>, Arc<sqlx::Error>>;
type Waiting<T> = (T, oneshot::Sender<Outcome>);

pub trait Passenger: Send + Sized + 'static {
    /// Each row that it returns has the `place`, from 1, of the passenger that it is for.
    fn statement(all: &[Self]) -> Statement;
}

pub struct Convoy<T>(mpsc::UnboundedSender<Waiting<T>>);

/// One value from each passenger, to bind as an array.
pub fn column<'a, T, V>(all: &'a [T], value: impl Fn(&'a T) -> V) -> Vec<V> {
    all.iter().map(value).collect()
}

async fn travel<T: Passenger>(pool: PgPool, waiting: Vec<Waiting<T>>) {
    let (passengers, replies): (Vec<T>, Vec<_>) = waiting.into_iter().unzip();
    let statement = T::statement(&passengers);
    match statement.fetch_all(&pool).await {
        Ok(rows) => {
            let mut own = Vec::from_iter(replies.iter().map(|_| None));
            for row in rows {
                let place = row.get::<i64, _>("place") as usize;
                own[place - 1] = Some(row);
            }
            replies.into_iter().zip(own).for_each(|(reply, row)| _ = reply.send(Ok(row)));
        }
        // Nothing was written, and the fault may be one passenger's.
        Err(sqlx::Error::Database(_)) if passengers.len() > 1 => {
            passengers.into_iter().zip(replies).for_each(|alone| _ = depart(&pool, vec![alone]));
        }
        Err(error) => {
            let error = Arc::new(error);
            replies.into_iter().for_each(|reply| _ = reply.send(Err(Arc::clone(&error))));
        }
    }
}

fn depart<T: Passenger>(pool: &PgPool, waiting: Vec<Waiting<T>>) -> tokio::task::JoinHandle<()> {
    tokio::spawn(travel(pool.clone(), waiting))
}

impl<T: Passenger> Convoy<T> {
    pub fn new(pool: &PgPool) -> Self {
        let ((sender, mut receiver), pool, mut waiting) = (mpsc::unbounded_channel(), pool.clone(), Vec::new());
        tokio::spawn(async move {
            while receiver.recv_many(&mut waiting, MOST_AT_ONCE).await > 0 {
                tokio::time::timeout(HEAD_START, depart(&pool, std::mem::take(&mut waiting))).await.ok();
            }
        });
        Self(sender)
    }

    /// Its row, if the statement gave it one. By then anything that it wrote is durable.
    pub async fn join(&self, passenger: T) -> Outcome {
        let (reply, outcome) = oneshot::channel();
        self.0.send((passenger, reply)).ok();
        outcome.await.unwrap_or_else(|_| Err(sqlx::Error::WorkerCrashed.into()))
    }
}
