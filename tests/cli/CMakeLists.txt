if(SURD_IO)
    surd_add_pytest(cli)
endif()
