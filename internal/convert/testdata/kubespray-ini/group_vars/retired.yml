ansible_user: nobody
