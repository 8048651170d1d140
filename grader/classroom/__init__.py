"""Grade a class over a term. The entry points are class_grader, totals and dispute.

download, download_layout, lms/, upload_owner    which files belong to which student
owners, upload_reader, upload_history            how a download merges with earlier runs
record_updater, grading_queue, job               what is graded, and what a rerun reuses
process_pool, grader_process, cluster            where it is graded
store/, digests                                  what the output directory keeps
class_list, roster, adjustments/, review_flags   from a result to each student's final score
student_files, feedback, class_summary           reports, grades.csv, the class page, the gradebook
"""
