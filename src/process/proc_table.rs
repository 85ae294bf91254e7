//! The processes that are running on this machine.

use std::collections::BTreeSet;

use nix::unistd::Pid;

pub(super) struct RunningProcess {
    pub id: Pid,
    pub parent: Pid,
    pub group: Pid,
}

/// Empty on a system without Linux's `/proc`.
pub(super) fn running_processes() -> Vec<RunningProcess> {
    let read = |folder: std::path::PathBuf| {
        let id = Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?);
        let stat = std::fs::read(folder.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // After the name in brackets come the state, the parent and the group.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace().skip(1);
        let parent = Pid::from_raw(fields.next()?.parse().ok()?);
        let group = Pid::from_raw(fields.next()?.parse().ok()?);
        Some(RunningProcess { id, parent, group })
    };
    crate::util::files::entries("/proc".as_ref())
        .into_iter()
        .filter_map(read)
        .collect()
}

/// The descendants of these groups' members that have moved to other groups.
pub(super) fn descendants_outside(groups: &BTreeSet<Pid>) -> Vec<Pid> {
    let (members, mut others): (Vec<_>, Vec<_>) = running_processes()
        .into_iter()
        .partition(|process| groups.contains(&process.group));
    let mut parents: Vec<Pid> = members.iter().map(|member| member.id).collect();
    let mut descendants = Vec::new();
    while let Some(parent) = parents.pop() {
        for child in others.extract_if(.., |process| process.parent == parent) {
            parents.push(child.id);
            descendants.push(child.id);
        }
    }
    descendants
}
