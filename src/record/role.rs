//! The three parts that models play.

use std::fmt;
use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Agent,
    User,
    Judge,
}

impl Role {
    pub const ALL: [Self; 3] = [Self::Agent, Self::User, Self::Judge];

    pub fn key(self) -> &'static str {
        match self {
            Self::Agent => "agent",
            Self::User => "user",
            Self::Judge => "judge",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(if *self == Self::User {
            "simulated user"
        } else {
            self.key()
        })
    }
}

/// One value for each role.
#[derive(Clone, Default)]
pub struct Roles<T>(pub [T; 3]);

impl<T> Index<Role> for Roles<T> {
    type Output = T;

    fn index(&self, role: Role) -> &T {
        &self.0[role as usize]
    }
}

impl<T> IndexMut<Role> for Roles<T> {
    fn index_mut(&mut self, role: Role) -> &mut T {
        &mut self.0[role as usize]
    }
}
