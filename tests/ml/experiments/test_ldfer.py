import torch

from lms_fer_ml.experiments import ldfer


def test_split_by_person_puts_each_subject_in_one_fold():
    subjects = [str(index // 6) for index in range(60)]
    folds = ldfer.split_folds(torch.arange(60) % 3, subjects, "by person")
    assert sum(len({subjects[index] for index in fold}) for fold in folds) == 10
