//! `inspect`, `call`, `record`, `mock`, `bench`, `audit`, `score` and `docs`.

mod bench;
mod docs;
mod inspect;
mod long_numbers;
mod mock;
mod portability;
mod proxy;
mod record;
mod score;
