//! The judges that score stored transcripts.

use std::rc::Rc;

use super::criteria::needs_judge;
use crate::expect::verdict;
use crate::llm::prompts::Prompts;
use crate::llm::{ModelName, Models, RoleModels, RoleSettings};
use crate::record::{CaseResult, Failure, FailureOrigin, Role, Roles, ToolList, Trial};
use crate::run::model_choice::model_settings;
use crate::suite::file::{Problem, Problems};
use crate::util::environment::Environment;
use crate::{judge, llm};

pub struct JudgePanel {
    pub role_models: RoleModels,
    pub prompts: Prompts,
}

impl JudgePanel {
    /// The `named` judges beat the suite's models, and those beat the default.
    pub fn open(
        named: &[ModelName],
        of_suite: Roles<RoleSettings>,
        models: &Rc<Models>,
        environment: &Environment,
    ) -> Result<Self, Problems> {
        let default = if named.is_empty() {
            llm::default_model(environment)?.map(|(model, _)| model)
        } else {
            None
        };
        let mut flags = Roles::default();
        flags[Role::Judge] = named.first().cloned();
        let settings = model_settings(of_suite, &flags, default);
        if settings[Role::Judge].model.is_none() {
            let problem = Problem::new("this needs a model as the judge, and none is configured");
            return Err(problem.help(llm::ways_to_set_a_model()).into());
        }
        let further_judges = named.get(1..).unwrap_or_default();
        let role_models = RoleModels::of_judge(settings[Role::Judge].clone(), further_judges);
        Ok(Self {
            role_models: role_models.opened(models, environment)?,
            prompts: Prompts::load(&settings)?,
        })
    }

    /// With `tools_to_explain`, the first failed trial also gets the judge's opinion on its cause.
    pub(super) async fn judge(
        &self,
        result: &mut CaseResult,
        with_failures: bool,
        tools_to_explain: Option<&[ToolList]>,
        on_notice: &dyn Fn(String),
    ) {
        for trial in result.trials.iter_mut().filter(|trial| trial.failed_before_judge()) {
            // The new run holds no verdict of another judge.
            if trial.evaluation.take().is_some() {
                forget_judge(trial);
            }
            trial.judge_not_asked = true;
            if with_failures {
                trial.models.extend(self.role_models.names());
                judge::advise(trial, &self.role_models, &self.prompts, on_notice).await;
            }
        }
        for trial in result.trials.iter_mut().filter(|trial| needs_judge(trial)) {
            self.judge_trial(trial, on_notice).await;
            verdict::decide(trial, None, result.known_failure.is_some()).store_in(trial);
        }
        if let Some(tool_lists) = tools_to_explain
            && let Some(trial) = result.trials.iter_mut().find(|trial| trial.cause.is_some())
        {
            judge::explain(trial, tool_lists, &self.role_models, &self.prompts, on_notice).await;
        }
        result.flaky &= result.trials.iter().any(|trial| !trial.earlier_errors.is_empty());
        result.settle();
    }

    async fn judge_trial(&self, trial: &mut Trial, on_notice: &dyn Fn(String)) {
        let session = self.role_models.live(on_notice);
        let judged = judge::judge(trial, &session, &self.prompts).await;
        forget_judge(trial);
        trial.usage.extend(session.usage());
        trial.models.extend(session.names());
        // All else had held, or no judge would have been asked.
        trial.failures.clear();
        if let Err(failure) = judged {
            trial.failures.push(failure.during(FailureOrigin::Judge));
        }
        if let Some(step) = trial.failed_teardown() {
            let failure = Failure::error(&step.message).within(&step.title());
            trial.failures.push(failure.during(FailureOrigin::Teardown));
        }
    }
}

/// Takes away what the earlier run's judge used.
fn forget_judge(trial: &mut Trial) {
    trial.usage.remove(&Role::Judge);
    trial.model_requests.retain(|request| request.role != Role::Judge);
}
