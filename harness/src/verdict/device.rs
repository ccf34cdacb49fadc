//! Whether ASan looked at the code that runs on the GPU.
//!
//! The proof rests on the files: all that the test's GPUs could load from them has checks. HIP's
//! log can only take from that, by showing that some other kernel ran, or that none did.

use super::{Case, DeviceCause, Proof, Review, Standing};
use crate::binary::device::Kernel;
use crate::evidence::device::{DeviceCode, DeviceEvidence};
use crate::gpu::hip_log;
use crate::sanitizer::Sanitizer;
use crate::text::base_name;

const NO_LOG_NOTICE: &str = "HIP kept no log of its dispatches for harness, so the proof for the \
    GPU covers the device code in the loaded files, and not which kernels ran";

pub fn review(case: &Case<'_>, review: &mut Review) {
    if review.proofs.standing(&Proof::DeviceCode).is_none() {
        return;
    }
    let on_host = review
        .proofs
        .standing(&Proof::Instrumented(Sanitizer::Asan));
    match on_host {
        None | Some(Standing::Missing) => return,
        Some(Standing::Waived) => return review.proofs.set(&Proof::DeviceCode, Standing::Waived),
        Some(Standing::Shown | Standing::ShownInPart) => {}
    }

    let mut inquiry = Inquiry {
        case,
        device: &case.evidence.device,
        causes: Vec::new(),
        is_partial: false,
    };
    inquiry.run();
    if !inquiry.causes.is_empty() {
        review
            .causes
            .extend(inquiry.causes.into_iter().map(Into::into));
        return;
    }
    if inquiry.device.dispatched.is_none() {
        review.notices.push(NO_LOG_NOTICE.into());
    }
    let standing = if inquiry.is_partial {
        Standing::ShownInPart
    } else {
        Standing::Shown
    };
    review.proofs.set(&Proof::DeviceCode, standing);
}

struct Inquiry<'a> {
    case: &'a Case<'a>,
    device: &'a DeviceEvidence,
    causes: Vec<DeviceCause>,
    /// True if `allow_unchecked` has excused a file or a kernel.
    is_partial: bool,
}

impl Inquiry<'_> {
    fn run(&mut self) {
        let device = self.device;
        if device.is_xnack_off {
            self.causes.push(DeviceCause::XnackOff);
            return;
        }
        for code in &device.code {
            self.check_file(code);
        }
        // A particular cause says more than that nothing was checked.
        if self.causes.is_empty() {
            self.check_each_target_has_code();
        }
        if self.causes.is_empty() {
            self.check_dispatches();
        }
        if let Some(library) = device.plain_hip_libraries.first() {
            let library = library.clone();
            self.causes
                .push(DeviceCause::HipNotInstrumented { library });
        }
    }

    fn check_file(&mut self, code: &DeviceCode) {
        let file = base_name(&code.path).to_owned();
        let objects = match &code.objects {
            Ok(objects) => objects,
            Err(reason) => {
                let reason = reason.to_string();
                let cause = DeviceCause::DeviceCodeUnreadable { file, reason };
                return self.unless_allowed(&[&code.path], cause);
            }
        };
        for object in objects.iter() {
            for kernel in &object.kernels {
                // One kernel may have been exempted on purpose, which matters only if it runs.
                if !object.has_checks || (kernel.is_mute && self.may_have_run(kernel)) {
                    let cause = DeviceCause::DeviceCodeNotInstrumented {
                        file,
                        target: code.target.clone(),
                        kernel: kernel.name.clone(),
                    };
                    return self.unless_allowed(&[&code.path], cause);
                }
            }
        }
    }

    fn check_each_target_has_code(&mut self) {
        let lacks_code = |target: &&String| {
            let mut code = self.device.code.iter();
            !code.any(|code| code.target == **target && checked_kernels(code).next().is_some())
        };
        let target = match self.device.targets.iter().find(lacks_code) {
            Some(target) => target.clone(),
            None if self.device.targets.is_empty() => "any GPU".into(),
            None => return,
        };
        self.causes.push(DeviceCause::NoDeviceCode { target });
    }

    fn check_dispatches(&mut self) {
        let device = self.device;
        let Some(dispatched) = &device.dispatched else {
            return;
        };
        let mut has_checked_one_run = false;
        for name in dispatched {
            let is_it = |kernel: &Kernel| hip_log::may_name(name, &kernel.name);
            if device.code.iter().flat_map(checked_kernels).any(is_it) {
                has_checked_one_run = true;
            } else if !device.code.iter().flat_map(kernels).any(is_it) {
                // It may well be from a file that could not be read, and that is excused.
                let mut excuses = vec![name.as_str()];
                let unread = device.code.iter().filter(|code| code.objects.is_err());
                excuses.extend(unread.map(|code| code.path.as_str()));
                let kernel = name.clone();
                self.unless_allowed(&excuses, DeviceCause::UnknownKernelRan { kernel });
                if !self.causes.is_empty() {
                    return;
                }
            }
        }
        if !has_checked_one_run {
            self.causes.push(DeviceCause::NoKernelRan);
        }
    }

    fn may_have_run(&self, kernel: &Kernel) -> bool {
        let Some(names) = &self.device.dispatched else {
            return true;
        };
        names
            .iter()
            .any(|name| hip_log::may_name(name, &kernel.name))
    }

    fn unless_allowed(&mut self, names: &[&str], cause: DeviceCause) {
        if names.iter().any(|name| self.case.allows_unchecked(name)) {
            self.is_partial = true;
        } else if !self.causes.contains(&cause) {
            self.causes.push(cause);
        }
    }
}

fn kernels(code: &DeviceCode) -> impl Iterator<Item = &Kernel> {
    let objects = code.objects.as_deref().unwrap_or_default();
    objects.iter().flat_map(|object| &object.kernels)
}

fn checked_kernels(code: &DeviceCode) -> impl Iterator<Item = &Kernel> {
    let objects = code.objects.as_deref().unwrap_or_default();
    let checked = objects.iter().filter(|object| object.has_checks);
    let kernels = checked.flat_map(|object| &object.kernels);
    kernels.filter(|kernel| !kernel.is_mute)
}
