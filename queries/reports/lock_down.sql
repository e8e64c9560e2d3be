-- From here on, no statement can touch a file, load an extension or undo this.
set enable_external_access = false;
set lock_configuration = true
