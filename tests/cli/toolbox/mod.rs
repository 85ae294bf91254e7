//! `inspect`, `call`, `record`, `mock`, `bench`, `audit`, `score` and `docs`.

mod bench;
mod docs;
mod inspect;
mod mock;
mod portability;
mod record;
mod score;
